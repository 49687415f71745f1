//! Tells one-time memory from memory that keeps coming.

use crate::facts::growth::{Hints, Rule};
use crate::facts::thresholds::FEW_STEPS;
use crate::read::History;

/// Whether a stack's count of blocks kept reaching new highs, through half of the work or to its end.
/// An import may be the last thing that a program does, so there the end says nothing.
pub fn keeps_adding(history: &History, importing: bool, rule: &Rule) -> bool {
    if history.points().len() < FEW_STEPS {
        return false;
    }
    let (clock, end) = (&rule.timeline.clock, rule.timeline.end_of_work.unwrap_or(rule.timeline.end));
    let mut highest = 0;
    let highs = history.points().iter().filter(|point| {
        let before = highest;
        highest = point.objects.max(highest);
        point.time <= end && highest > before
    });
    let times: Vec<u64> = highs.map(|point| point.time).collect();
    times.len() >= FEW_STEPS
        && (clock.between(times[0], times[times.len() - 1]) >= clock.work(end) / 2 && !importing
            || rule
                .rise(history, Hints { host: true, loading: true, ..Hints::default() })
                .is_some_and(|rise| !importing || clock.between(rise.start, rise.top) >= clock.work(end) / 2))
}
