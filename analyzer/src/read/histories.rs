//! The histories of all of a trace's sites. An import makes hundreds of thousands that rise and fall
//! at the same checkpoints by the same amounts, and those share one.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use gpuleak_format::Point;

use super::IdMap;

const RECENT_LINKS: usize = 1 << 12;

/// Histories are numbered. Only number 0 has no points.
pub struct Histories {
    numbers: IdMap,
    points: Vec<Point>,
    /// Where each begins among the points, and then where the last ends.
    starts: Vec<usize>,
}

/// The histories of a trace that is being parsed, as a tree in which equal beginnings are one branch.
#[derive(Default)]
pub(super) struct HistoryTree {
    /// The index of each site's latest link.
    latest: IdMap,
    links: Vec<Link>,
    /// By their hashes, the indexes of some of the latest links. Equal links are of one checkpoint, and so
    /// come close together. A table of all would miss the cache for nothing.
    recent: Vec<u32>,
    /// The first link since the time last changed.
    first_of_moment: usize,
    hasher: RandomState,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Link {
    before: Option<u32>,
    figures: [u64; 4],
}

impl HistoryTree {
    pub fn add(&mut self, site: u32, Point { time, bytes, objects, low }: Point) {
        let link = Link { before: self.latest.get(site), figures: [time, bytes, objects, low] };
        if self.links.last().is_none_or(|last| last.figures[0] != time) {
            self.first_of_moment = self.links.len();
            self.recent.resize(RECENT_LINKS, 0);
        }
        let slot = &mut self.recent[self.hasher.hash_one(link) as usize % RECENT_LINKS];
        if (*slot as usize) < self.first_of_moment || self.links.get(*slot as usize) != Some(&link) {
            *slot = self.links.len() as u32;
            self.links.push(link);
        }
        self.latest.insert(site, *slot);
    }

    pub fn finish(self) -> Histories {
        let HistoryTree { mut latest, links, .. } = self;
        let (mut histories, mut numbers) = (Histories::default(), vec![None; links.len()]);
        latest.replace_each(|last| {
            *numbers[last as usize].get_or_insert_with(|| {
                let link = |index: u32| &links[index as usize];
                let backwards = std::iter::successors(Some(link(last)), |later| later.before.map(link));
                let first = histories.points.len();
                histories.points.extend(backwards.map(|link| {
                    let [time, bytes, objects, low] = link.figures;
                    Point { time, bytes, objects, low }
                }));
                histories.points[first..].reverse();
                histories.points[first..].sort_by_key(|point| point.time);
                histories.close()
            })
        });
        Histories { numbers: latest, ..histories }
    }
}

impl Default for Histories {
    fn default() -> Histories {
        Histories { numbers: IdMap::default(), points: Vec::new(), starts: vec![0, 0] }
    }
}

impl Histories {
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn number(&self, site: u32) -> usize {
        self.numbers.get(site).unwrap_or(0) as usize
    }

    /// In order of time. Those of one moment are in the order of the file.
    pub fn points(&self, number: usize) -> &[Point] {
        &self.points[self.starts[number]..self.starts[number + 1]]
    }

    /// In the order of their numbers.
    pub fn all(&self) -> impl Iterator<Item = &[Point]> {
        (0..self.count()).map(|number| self.points(number))
    }

    /// Multiplies one site's amounts.
    pub(super) fn scale(&mut self, site: u32, weight: u64) {
        let (number, first) = (self.number(site), self.points.len());
        if number == 0 {
            return;
        }
        self.points.extend_from_within(self.starts[number]..self.starts[number + 1]);
        for Point { bytes, objects, low, .. } in &mut self.points[first..] {
            [*bytes, *objects, *low] = [*bytes, *objects, *low].map(|figure| figure.saturating_mul(weight));
        }
        let scaled = self.close();
        self.numbers.insert(site, scaled);
    }

    /// Makes a history of the points that are in none, and gives its number.
    fn close(&mut self) -> u32 {
        self.starts.push(self.points.len());
        self.count() as u32 - 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn point(time: u64, bytes: u64) -> Point {
        Point { time, bytes, objects: 1, low: bytes }
    }

    proptest! {
        #[test]
        fn each_site_has_its_own_points_in_the_order_of_a_stable_sort(
            added in prop::collection::vec((prop_oneof![20 => 0..20u32, 1 => Just(u32::MAX)], 0..3u64, 0..2u64), 0..60),
        ) {
            let mut tree = HistoryTree::default();
            added.iter().for_each(|&(site, time, bytes)| tree.add(site, point(time, bytes)));
            let histories = tree.finish();
            for site in (0..20).chain([u32::MAX]) {
                let own = added.iter().filter(|each| each.0 == site);
                let mut own: Vec<_> = own.map(|&(_, time, bytes)| point(time, bytes)).collect();
                own.sort_by_key(|point| point.time);
                prop_assert_eq!(histories.points(histories.number(site)), own);
            }
        }
    }

    #[test]
    fn sites_share_a_history_until_one_is_scaled() {
        let mut tree = HistoryTree::default();
        (1..=2).for_each(|site| tree.add(site, point(5, 8)));
        let mut histories = tree.finish();
        assert_eq!(histories.number(1), histories.number(2));
        histories.scale(2, 10);
        assert_eq!([1, 2].map(|site| histories.points(histories.number(site))[0].bytes), [8, 80]);
    }
}
