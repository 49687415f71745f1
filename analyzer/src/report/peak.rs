//! The most that was outstanding at once, and who held it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Group, Process, Report, Scope};
use crate::util::total::Total;

#[derive(Clone, Debug)]
pub struct Peak {
    pub scope: Scope,
    pub time: u64,
    /// The sum of `groups`, `unused`, `in_calls` and `omitted`.
    pub bytes: u64,
    /// Small heap blocks were not counted.
    pub partial: bool,
    /// The largest first. There was no scan at that moment, so their verdict is `unknown`.
    pub groups: Vec<Group>,
    /// What each pool whose blocks are traced had not handed out.
    pub unused: Vec<(Arc<str>, u64)>,
    /// What the driver and the C library took for themselves during traced calls.
    pub in_calls: Total,
    /// The stacks that are too small to have groups.
    pub omitted: Total,
}

impl Report {
    /// For each scope, the highest peak among the processes that count. The largest is first.
    pub fn highest_peaks(&self, counts: impl Fn(&Process) -> bool) -> Vec<(&Process, &Peak)> {
        let mut highest = BTreeMap::<&Scope, (&Process, &Peak)>::new();
        for process in self.processes.iter().filter(|process| counts(process)) {
            for peak in process.peaks.iter().filter(|peak| peak.bytes != 0) {
                let best = highest.entry(&peak.scope).or_insert((process, peak));
                if peak.bytes > best.1.bytes {
                    *best = (process, peak);
                }
            }
        }
        let mut peaks: Vec<_> = highest.into_values().collect();
        peaks.sort_by_key(|(_, peak)| Reverse(peak.bytes));
        peaks
    }
}
