//! The result of an analysis. The gate and every output format read this and nothing else.

mod amount;
mod device;
mod exhaustion;
mod failure;
mod forecast;
mod group;
mod holder;
mod job;
mod line;
mod peak;
mod process;
mod resident;
mod suppression;
mod untraced;

pub use amount::Amount;
pub use device::Device;
pub use exhaustion::{Event, Exhaustion, Limit, PoolSpace, Story};
pub use failure::{Failure, OutOfMemory, ShortageCause, failure_name};
pub use group::{Finding, Group, LISTED_GROUPS, Location, Pool, Verdict, are_headers};
pub use holder::{Holder, HolderId, Holders};
pub use job::{Difference, Job, Outlier, Share, whose};
pub use line::{Line, is_standard};
pub use peak::Peak;
pub use process::{Process, label};
pub use resident::{Excess, Resident};
pub use suppression::Suppression;

pub use untraced::Untraced;

pub use crate::facts::ending::Ended;
pub use crate::facts::image::{Link, Scope, Variable};
pub use crate::facts::trend::{TREND_POINTS, TrendLine};
use crate::read::Unreadable;
use crate::symbolize::stacks::Stacks;
pub use crate::util::memory::{MEMORIES, memory_name};

pub struct Report {
    pub stacks: Stacks,
    /// In the order in which they began.
    pub processes: Vec<Process>,
    /// Likewise.
    pub jobs: Vec<Job>,
    /// The leaks of all processes, largest first.
    pub findings: Vec<Finding>,
    /// The rules that were in force.
    pub suppressions: Vec<Suppression>,
    pub unreadable: Vec<Unreadable>,
    pub untraced: Vec<Untraced>,
    /// Modules whose symbols could not be read, a sentence each.
    pub symbol_problems: Vec<String>,
}

impl Report {
    /// Lets every format show the command lines that were recorded whole.
    pub fn show_arguments(&mut self) {
        for process in &mut self.processes {
            if let Some(whole) = &process.whole_command {
                process.command.clone_from(whole);
            }
        }
    }

    /// Every group, with its process. A sum of them must add each process's `omitted`.
    pub fn groups(&self) -> impl Iterator<Item = (&Process, &Group)> {
        self.processes.iter().flat_map(|process| process.groups.iter().map(move |group| (process, group)))
    }

    /// If the traces are of several runs, a sentence that says so.
    pub fn several_runs(&self) -> Option<String> {
        let runs: std::collections::BTreeSet<u64> =
            self.processes.iter().map(|process| process.run).collect();
        let latest = self.processes.last().filter(|_| runs.len() > 1)?.run;
        Some(format!("These are {} runs together, of which {latest:016x} is the latest.", runs.len()))
    }

    /// The groups that make up a finding, with their processes.
    pub fn members<'a>(&'a self, finding: &'a Finding) -> impl Iterator<Item = (&'a Process, &'a Group)> {
        finding.groups.iter().map(|&(process, group)| {
            let process = &self.processes[process];
            (process, &process.groups[group])
        })
    }
}
