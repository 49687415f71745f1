//! Tells one-time memory from memory that keeps coming.

use crate::read::History;

/// Fewer new highs than this can be a few separate one-time events.
const FEWEST_RISES: usize = 4;

/// Whether a stack kept adding outstanding blocks through a run of this length.
///
/// It did if its count of blocks reached a new high at several checkpoints, and those span half the
/// run, or span a tenth of it and reach into its last quarter, with less than their span to go. The
/// second form is a loop after a long start.
pub fn keeps_adding(history: &History, duration: u64) -> bool {
    if history.points().len() < FEWEST_RISES {
        return false;
    }
    let mut highest = 0;
    let rises: Vec<u64> = history
        .points()
        .iter()
        .filter(|point| {
            point.time <= duration && point.objects > highest && {
                highest = point.objects;
                true
            }
        })
        .map(|point| point.time)
        .collect();
    let [first, .., last] = rises[..] else { return false };
    let span = last - first;
    rises.len() >= FEWEST_RISES
        && (span >= duration / 2 || span >= duration / 10 && duration - last <= span.min(duration / 4))
}

#[cfg(test)]
mod tests {
    use gpuleak_format::Point;

    use super::*;

    fn adds(points: impl IntoIterator<Item = (u64, u64)>) -> bool {
        let points =
            points.into_iter().map(|(time, objects)| Point { time, bytes: objects, objects, low: 0 });
        keeps_adding(&History::new(points), 1000)
    }

    #[test]
    fn a_steady_rise_recurs_even_after_a_long_start() {
        assert!(adds((1..100).map(|step| (step * 10, step))));
        assert!(adds((1..20).map(|step| (800 + step * 10, step))));
    }

    #[test]
    fn start_up_a_few_steps_a_level_queue_and_teardown_do_not() {
        assert!(!adds((1..30).map(|step| (step * 10, step))));
        assert!(!adds([(10, 1), (500, 2), (990, 3)]));
        assert!(!adds((1..100).map(|step| (step * 10, step % 5))));
        assert!(!adds((1..100).map(|step| (1000 + step * 10, step))));
        assert!(!adds([]));
    }
}
