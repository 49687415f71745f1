//! Groups that are no leaks. They are folded into the summary, but for the largest of a run that
//! is inconclusive.

use std::cmp::Reverse;
use std::io;

use super::leaks::describe;
use super::{Page, in_processes, merge_by};
use crate::gate::Outcome;
use crate::report::{Ended, Group, Process, Report, Verdict};
use crate::util::total::Total;

const UNKNOWN_GROUPS: usize = 10;

/// The `unknown` groups whose stacks a folded report shows.
pub fn largest_unknown(report: &Report) -> Vec<(&Process, &Group)> {
    largest_unknown_merged(report).iter().map(|same| same[0]).collect()
}

/// Each with its equals in the job's other ranks. What `exec` replaced is of no interest.
fn largest_unknown_merged(report: &Report) -> Vec<Vec<(&Process, &Group)>> {
    let unknown = |(process, group): &(&Process, &Group)| {
        group.verdict == Verdict::Unknown && process.ended != Ended::Exec
    };
    let mut merged = merge_by(report.groups().filter(unknown), |&(process, group)| {
        let among = process.job.ok_or(std::ptr::from_ref(group));
        (among, group.location, group.memory, group.view, &group.api, &group.pool)
    });
    merged.sort_by_cached_key(|same| {
        let weighed = same.iter().map(|(_, group)| Total { bytes: group.weight(), ..group.total });
        Reverse(weighed.sum::<Total>())
    });
    merged.truncate(UNKNOWN_GROUPS);
    merged
}

impl Page<'_> {
    pub(super) fn other_groups(&mut self, outcome: Outcome) -> io::Result<()> {
        let mut merged = Vec::new();
        if self.shows_all() {
            let groups = self.report.groups().filter(|(_, group)| !group.verdict.is_leak());
            merged = groups.map(|each| vec![each]).collect();
            merged.sort_by_key(|same| (same[0].1.verdict, Reverse(same[0].1.weight())));
        } else if outcome == Outcome::Inconclusive {
            merged = largest_unknown_merged(self.report);
            if !merged.is_empty() {
                self.heading("Without a check for lost blocks, any of these largest stacks may be a leak:")?;
            }
        }
        merged.iter().try_for_each(|same| self.other_group(same))
    }

    /// One group, or its equals in several ranks.
    pub(super) fn other_group(&mut self, same: &[(&Process, &Group)]) -> io::Result<()> {
        let (process, group) = same[0];
        let (processes, groups): (Vec<_>, Vec<_>) = same.iter().copied().unzip();
        let Total { bytes, objects } = groups.iter().map(|group| group.total).sum();
        self.heading(format!("Outstanding: {bytes} bytes in {objects} objects allocated from:"))?;
        self.stack(process, group.location)?;
        self.line(format!(
            "  {}: {}{}",
            group.verdict.name(),
            describe(&groups),
            in_processes(self.report, processes)
        ))?;
        self.growth(&[(process, group)])
    }
}
