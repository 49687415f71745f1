//! Tells apart the launches of jobs that have one id, or none: no launch has a rank twice.

use foldhash::{HashMap, HashSet};
use gpuleak_format::Header;

/// The first processes of some ranks, the earliest first. There is at least one.
pub type Launch<'a> = Vec<&'a Header>;

/// Joins the parts of launches of one size.
pub fn join(mut parts: Vec<Launch>) -> Vec<Launch> {
    parts.sort_by_key(|part| part[0].started);
    let in_turn = in_turn(&parts);
    let is_whole = |launch: &Launch| launch.len() == launch[0].rank.size as usize;
    if in_turn.iter().all(is_whole) { in_turn } else { at_pauses(&parts) }
}

/// Each part joins the first launch that lacks its ranks. That is right for launches that overlap in
/// time, but would make up for a missing rank with a later launch's.
fn in_turn<'a>(parts: &[Launch<'a>]) -> Vec<Launch<'a>> {
    let mut launches: Vec<(Launch, HashSet<u32>)> = Vec::new();
    for part in parts {
        let numbers = || part.iter().map(|header| header.rank.number);
        match launches.iter_mut().find(|(_, taken)| !numbers().any(|number| taken.contains(&number))) {
            Some((launch, taken)) => {
                launch.extend(part);
                taken.extend(numbers());
            }
            None => launches.push((part.clone(), numbers().collect())),
        }
    }
    launches.into_iter().map(|(launch, _)| launch).collect()
}

/// Where a rank comes again, a launch has begun since it last came: after the longest pause.
fn at_pauses<'a>(parts: &[Launch<'a>]) -> Vec<Launch<'a>> {
    let (mut launches, mut start, mut latest) = (Vec::new(), 0, HashMap::default());
    for (index, part) in parts.iter().enumerate() {
        let earlier = part.iter().filter_map(|header| latest.insert(header.rank.number, index)).max();
        if let Some(earlier) = earlier.filter(|&earlier| earlier >= start) {
            let pause = |&next: &usize| parts[next][0].started - parts[next - 1][0].started;
            let cut = (earlier + 1..=index).max_by_key(pause).unwrap_or(index);
            launches.push(parts[start..cut].concat());
            start = cut;
        }
    }
    launches.extend((start < parts.len()).then(|| parts[start..].concat()));
    launches
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    /// The start times in each launch, of ranks of a job of three, given with their start times.
    fn launches(ranks: &[(u32, u64)]) -> Vec<Vec<u64>> {
        let header = |&(number, started)| {
            let mut header = Header { started, ..Header::new_zeroed() };
            (header.rank.number, header.rank.size) = (number, 3);
            header
        };
        let headers: Vec<Header> = ranks.iter().map(header).collect();
        let joined = join(headers.iter().map(|header| vec![header]).collect());
        joined.iter().map(|launch| launch.iter().map(|header| header.started).collect()).collect()
    }

    #[test]
    fn launches_that_overlap_are_both_whole() {
        assert_eq!(launches(&[(0, 1), (0, 2), (1, 3), (2, 4), (2, 5), (1, 6)]), [[1, 3, 4], [2, 5, 6]]);
    }

    #[test]
    fn a_later_launch_does_not_make_up_for_a_missing_rank() {
        assert_eq!(launches(&[(0, 1), (1, 2), (2, 50), (0, 51), (1, 52)]), [vec![1, 2], vec![50, 51, 52]]);
    }
}
