//! Adds up the threads' shares of each site's total.

use gpuleak_format::{Share, Tally};

use super::IdMap;
use crate::util::total::Total;

/// The sites that have something outstanding.
#[derive(Default)]
pub struct Totals {
    /// In the order of the sites, so that a pass over them reads other tables in order too.
    all: Vec<(u32, Total)>,
    indexes: IdMap,
}

impl Totals {
    /// One for each site, which is among about `sites`.
    pub(super) fn new(mut all: Vec<(u32, Total)>, sites: usize) -> Totals {
        all.sort_unstable_by_key(|&(site, _)| site);
        let mut indexes = IdMap::among(sites);
        (0..).zip(&all).for_each(|(index, &(site, _))| indexes.insert(site, index));
        Totals { all, indexes }
    }

    pub fn get(&self, site: u32) -> Option<Total> {
        self.indexes.get(site).map(|index| self.all[index as usize].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Total)> {
        self.all.iter().copied()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut Total)> {
        self.all.iter_mut().map(|(site, total)| (*site, total))
    }
}

/// The shares of one [`Tally`] that are not 0, by site.
pub struct Shares(Box<[(u32, Share)]>);

impl Shares {
    pub fn of(tally: &Tally) -> Shares {
        let shares = (tally.first_site..=u32::MAX).zip(tally.shares.iter().copied());
        Shares(shares.filter(|(_, share)| share.bytes != 0 || share.objects != 0).collect())
    }
}

#[derive(Default)]
pub struct Tallies(Vec<Shares>);

impl FromIterator<Shares> for Tallies {
    fn from_iter<I: IntoIterator<Item = Shares>>(shares: I) -> Tallies {
        Tallies(shares.into_iter().collect())
    }
}

impl Tallies {
    pub fn add(&mut self, tally: &Tally) {
        self.0.push(Shares::of(tally));
    }

    /// As [`sum`]. Only the tallies of the same sites are sorted together, since all would take long.
    pub fn totals(mut self) -> Vec<(u32, Total)> {
        self.0.retain(|shares| !shares.0.is_empty());
        self.0.sort_unstable_by_key(|shares| shares.0[0].0);
        let mut totals = Vec::with_capacity(self.0.iter().map(|shares| shares.0.len()).sum());
        let (mut overlapping, mut last) = (Vec::new(), 0);
        for Shares(shares) in self.0 {
            if shares[0].0 > last {
                totals.extend(sum(&mut overlapping));
                overlapping.clear();
            }
            last = last.max(shares[shares.len() - 1].0);
            overlapping.extend(shares);
        }
        totals.extend(sum(&mut overlapping));
        totals
    }
}

/// The totals that are not empty, in the order of the sites. A share is negative where a thread freed what
/// another allocated. A sum is negative for an instant while threads race, and a kill can keep that instant.
pub fn sum(shares: &mut [(u32, Share)]) -> impl Iterator<Item = (u32, Total)> {
    shares.sort_unstable_by_key(|&(site, _)| site);
    let total = |same: &[(u32, Share)]| {
        let add = |figure: fn(&Share) -> i64| {
            same.iter().map(|(_, share)| figure(share)).fold(0, i64::wrapping_add).max(0) as u64
        };
        (same[0].0, Total { bytes: add(|share| share.bytes), objects: add(|share| share.objects) })
    };
    shares.chunk_by(|a, b| a.0 == b.0).map(total).filter(|(_, total)| !total.is_empty())
}

#[cfg(test)]
mod tests {
    use gpuleak_format::TALLY_SITES;
    use proptest::prelude::*;
    use zerocopy::FromZeros;

    use super::*;

    proptest! {
        #[test]
        fn tallies_that_overlap_in_any_way_add_up(
            all in prop::collection::vec((0..400u32, prop::collection::vec((0..TALLY_SITES, -2..9i64), 0..40)), 0..8),
        ) {
            let (mut tallies, mut shares) = (Tallies::default(), Vec::new());
            for (first_site, figures) in all {
                let mut tally = Tally { first_site, ..Tally::new_zeroed() };
                figures.into_iter().for_each(|(index, bytes)| tally.shares[index] = Share { bytes, objects: 1 });
                shares.extend((first_site..).zip(tally.shares));
                tallies.add(&tally);
            }
            prop_assert_eq!(tallies.totals(), sum(&mut shares).collect::<Vec<_>>());
        }
    }
}
