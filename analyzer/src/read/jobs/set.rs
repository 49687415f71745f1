//! A set of ranks, as people write it: `0-3, 7`.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::util::units::plain_list;

/// A longer list than this ends in a count.
const NAMED_RANGES: usize = 8;

/// Its ranges are in order, and neither empty nor adjacent. A trace can claim any size for its job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RankSet(Vec<Range<u32>>);

impl RankSet {
    pub fn of_ranges(ranges: impl IntoIterator<Item = Range<u32>>) -> RankSet {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        RankSet(ranges)
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, rank: u32) -> bool {
        self.0.iter().any(|range| range.contains(&rank))
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().cloned().flatten()
    }

    pub fn without(&self, other: &RankSet) -> RankSet {
        let starts = [0].into_iter().chain(other.0.iter().map(|range| range.end));
        let ends = other.0.iter().map(|range| range.start).chain([u32::MAX]);
        let common =
            |(start, end): (u32, u32)| self.0.iter().map(move |own| own.start.max(start)..own.end.min(end));
        RankSet::of_ranges(starts.zip(ends).flat_map(common))
    }

    /// Such as `rank 2` or `ranks 0-3, 7`. It stays short, whatever the set.
    pub fn named(&self) -> String {
        if self.0.len() > NAMED_RANGES {
            let first = RankSet(self.0[..NAMED_RANGES - 2].to_vec());
            return format!("ranks {first} and {} more", self.len() - first.len());
        }
        format!("{} {self}", if self.len() == 1 { "rank" } else { "ranks" })
    }
}

impl FromIterator<u32> for RankSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> RankSet {
        RankSet::of_ranges(ranks.into_iter().map(|rank| rank..rank.saturating_add(1)))
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let written = self.0.iter().map(|range| match range.end - 1 {
            last if last == range.start => last.to_string(),
            last => format!("{}-{last}", range.start),
        });
        out.write_str(&written.collect::<Vec<_>>().join(", "))
    }
}

impl FromStr for RankSet {
    type Err = String;

    fn from_str(text: &str) -> Result<RankSet, String> {
        plain_list(text)?;
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            Some(first..last.checked_add(1)?).filter(|range| !range.is_empty())
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        ranges.map(RankSet::of_ranges).ok_or_else(|| "ranks are written as in 2 or 0-3,7".into())
    }
}

#[cfg(test)]
mod tests {
    use super::RankSet;

    #[test]
    fn it_reads_as_it_is_written() {
        let set: RankSet = "7, 2-3,0-2".parse().unwrap();
        assert_eq!((set.named().as_str(), set.len()), ("ranks 0-3, 7", 5));
        assert_eq!(set.without(&"1,3-6".parse().unwrap()).to_string(), "0, 2, 7");
        for bad in ["", "3-1", "1,,2", "-1", "a", "4294967295"] {
            assert!(bad.parse::<RankSet>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_scattered_set_has_a_short_name() {
        let even: RankSet = (0..256).step_by(2).collect();
        assert_eq!(even.named(), "ranks 0, 2, 4, 6, 8, 10 and 122 more");
    }
}
