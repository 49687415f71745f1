//! The lines that hold most, one row each.

use std::io;

use super::stack::path;
use super::{Page, in_processes};
use crate::gate::Outcome;
use crate::render::held::{Holding, List};
use crate::render::holders::container;
use crate::render::words::{amount, memories};

const ROWS: usize = 5;
const BRIEF_ROWS: usize = 3;
/// Of a stack that had no check.
const FRAMES: usize = 3;

impl Page<'_> {
    pub(super) fn held(&mut self, outcome: Outcome) -> io::Result<()> {
        for &list in List::of(outcome) {
            let (heading, frames) = match list {
                List::Killed => ("The largest stacks of processes that were killed:", FRAMES),
                List::Unchecked => ("The largest stacks that had no check for lost blocks:", FRAMES),
                List::Others | List::Reachable => ("The largest holders:", 1),
            };
            let holdings = list.holdings(self.report);
            if !holdings.is_empty() {
                self.heading(heading)?;
            }
            for holding in holdings.iter().take(if self.is_brief() { BRIEF_ROWS } else { ROWS }) {
                self.holding(holding, frames)?;
            }
        }
        Ok(())
    }

    fn holding(&mut self, holding: &Holding, frames: usize) -> io::Result<()> {
        let (processes, groups): (Vec<_>, Vec<_>) = holding.members.iter().copied().unzip();
        let frames: Vec<_> = holding.location.path(&self.report.stacks).take(frames).collect();
        let variable = processes[0].variable(groups[0]).filter(|variable| variable.identity().is_some());
        let variable =
            variable.map_or_else(String::new, |variable| format!(", held by {}", container(variable)));
        self.line(format!(
            "  {:>10}  {:9} {:7} {}{}{variable}",
            amount(holding.amount),
            groups[0].verdict.name(),
            memories(groups.iter().map(|group| group.memory)),
            path(&frames),
            in_processes(self.report, processes)
        ))
    }
}
