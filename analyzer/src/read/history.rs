//! How much was outstanding over time.

use gpuleak_format::Point;
use smallvec::SmallVec;

use crate::util::total::Total;

/// Points in order of time. The total is 0 before the first, and level between them.
///
/// Nearly all of a framework's histories have one rise, and at most one fall.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History(SmallVec<[Point; 2]>);

impl History {
    pub fn new(points: impl IntoIterator<Item = Point>) -> History {
        let mut points: SmallVec<[Point; 2]> = points.into_iter().collect();
        if !points.is_sorted_by(|a, b| a.time < b.time) {
            points.sort_by_key(|point| point.time);
            points.dedup_by_key(|point| point.time);
        }
        History(points)
    }

    pub fn points(&self) -> &[Point] {
        &self.0
    }

    /// Ends it with what is outstanding now, which the last checkpoint may not have seen.
    pub fn end_with(&mut self, time: u64, Total { bytes, objects }: Total) {
        if self.at(u64::MAX) != (Total { bytes, objects }) {
            self.0.retain(|point| point.time < time);
            self.0.push(Point { time, bytes, objects, low: bytes });
        }
    }

    pub fn at(&self, time: u64) -> Total {
        let point = self.0[..self.0.partition_point(|point| point.time <= time)].last();
        point.map_or_else(Total::default, |point| Total { bytes: point.bytes, objects: point.objects })
    }

    /// The latest point with the most bytes.
    pub fn peak(&self) -> Option<Point> {
        self.0.iter().copied().max_by_key(|point| (point.bytes, point.objects))
    }

    /// The history of the sum of several totals.
    pub fn sum<'a>(histories: impl IntoIterator<Item = &'a History>) -> History {
        let figures = |point: &Point| [point.bytes, point.objects, point.low].map(i128::from);
        let mut steps = Vec::new();
        for history in histories {
            let mut before = [0; 3];
            for point in &history.0 {
                let now = figures(point);
                steps.push((point.time, [0, 1, 2].map(|each| now[each] - before[each])));
                before = now;
            }
        }
        steps.sort_by_key(|(time, _)| *time);
        let mut sum = [0; 3];
        let points = steps.chunk_by(|a, b| a.0 == b.0).map(|moment| {
            for (_, step) in moment {
                sum = [0, 1, 2].map(|each| sum[each] + step[each]);
            }
            let [bytes, objects, low] = sum.map(|figure| u64::try_from(figure).unwrap_or(u64::MAX));
            Point { time: moment[0].0, bytes, objects, low }
        });
        History(points.collect())
    }
}

/// The points of a series. A `low` that was merely passed on the way up would look like a trough once another
/// point comes before it, as the peak does, or another history's in a sum.
pub(super) fn only_true_troughs(points: &[Point]) -> impl Iterator<Item = Point> {
    let mut latest = 0;
    points.iter().map(move |&point| {
        let before = std::mem::replace(&mut latest, point.bytes);
        if point.low < before { point } else { Point { low: point.bytes, ..point } }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(points: &[(u64, u64)]) -> History {
        History::new(points.iter().map(|&(time, bytes)| Point { time, bytes, objects: 1, low: bytes }))
    }

    #[test]
    fn a_level_that_was_passed_on_the_way_up_is_no_trough() {
        let points =
            [(50, 50), (90, 60), (95, 20)].map(|(bytes, low)| Point { time: 1, bytes, objects: 1, low });
        assert_eq!(only_true_troughs(&points).map(|point| point.low).collect::<Vec<_>>(), [50, 90, 20]);
    }

    #[test]
    fn peaks_at_different_times_do_not_add_up() {
        let sum = History::sum([&history(&[(1, 100), (3, 0)]), &history(&[(3, 70), (2, 10), (2, 10)])]);
        let bytes: Vec<_> = sum.points().iter().map(|point| (point.time, point.bytes)).collect();
        assert_eq!(bytes, [(1, 100), (2, 110), (3, 70)]);
        assert_eq!(sum.peak().unwrap().bytes, 110);
    }
}
