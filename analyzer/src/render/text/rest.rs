//! Groups that are no leaks. They are folded into the summary, but for the largest of a process
//! that had no check for lost blocks.

use std::cmp::Reverse;
use std::io;

use super::Page;
use super::leaks::describe;
use crate::report::{Ended, Group, Process, Report, Verdict};

const UNKNOWN_GROUPS: usize = 10;

/// The `unknown` groups that a folded report shows. What `exec` replaced is of no interest.
pub fn largest_unknown(report: &Report) -> Vec<(&Process, &Group)> {
    let unknown = |(process, group): &(&Process, &Group)| {
        group.verdict == Verdict::Unknown && process.ended != Ended::Exec
    };
    let mut groups: Vec<_> = report.groups().filter(unknown).collect();
    groups.sort_by_key(|(_, group)| (Reverse(group.weight()), Reverse(group.total.objects)));
    groups.truncate(UNKNOWN_GROUPS);
    groups
}

impl Page<'_> {
    pub(super) fn other_groups(&mut self) -> io::Result<()> {
        let mut groups = largest_unknown(self.report);
        if self.all {
            groups = self.report.groups().filter(|(_, group)| !group.verdict.is_leak()).collect();
            groups.sort_by_key(|(_, group)| (group.verdict, Reverse(group.weight())));
        } else if !groups.is_empty() {
            self.heading("Without a check for lost blocks, any of these largest stacks may be a leak:")?;
        }
        groups.into_iter().try_for_each(|(process, group)| self.other_group(process, group))
    }

    pub(super) fn other_group(&mut self, process: &Process, group: &Group) -> io::Result<()> {
        let (bytes, objects) = (group.total.bytes, group.total.objects);
        self.heading(format!("Outstanding: {bytes} bytes in {objects} objects allocated from:"))?;
        self.stack(process, group.location)?;
        self.line(format!(
            "  {}: {}{}",
            group.verdict.name(),
            describe(&[group]),
            self.in_processes([process])
        ))?;
        self.growth(&[(process, group)])
    }
}
