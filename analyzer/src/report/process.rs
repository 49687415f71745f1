//! One process image.

use std::path::PathBuf;

use gpuleak_format::{Header, State};

use super::{Device, Ended, Exhaustion, Failure, Group, Holders, Peak, Pool, Resident};
use crate::facts::growth::Timeline;
use crate::knowledge::Launching;
use crate::symbolize::stacks::Biases;
use crate::util::total::Total;

pub struct Process {
    pub trace: PathBuf,
    pub header: Header,
    /// What may be shown. It has no arguments before [`Report::show_arguments`](super::Report::show_arguments).
    pub command: Vec<String>,
    /// Always without its arguments.
    pub outline: Vec<String>,
    /// If it was recorded. It is for patterns to match, and for no output.
    pub whole_command: Option<Vec<String>>,
    pub ended: Ended,
    /// The header's, but one for all the ranks of a job.
    pub run: u64,
    /// For a rank and its descendants, an index into the report's jobs.
    pub job: Option<usize>,
    pub launching: Option<Launching>,
    /// Whether the check for lost blocks ran as it ended.
    pub checked: bool,
    /// Failing that, when its latest check on request was.
    pub checked_at: Option<u64>,
    pub timeline: Timeline,
    /// When warm-up ended, if the user said so.
    pub warmup: Option<u64>,
    pub biases: Biases,
    /// Leaks first, and large before small.
    pub groups: Vec<Group>,
    /// The `runtime` groups of host memory that are too small to be shown, as one sum. They are in `groups`
    /// instead if every group was asked for.
    pub omitted: Total,
    pub holders: Holders,
    pub resident: Option<Resident>,
    /// In the order of their scopes. Only a trace from before peaks were recorded has none.
    pub peaks: Vec<Peak>,
    pub pools: Vec<Pool>,
    pub failures: Vec<Failure>,
    /// The gate says whether the run failed of it.
    pub exhaustion: Option<Exhaustion>,
    pub devices: Vec<Device>,
    /// What was not seen, a sentence each.
    pub notes: Vec<String>,
    /// The one of them that casts doubt on what it lost of the GPU's.
    pub unread_device: Option<&'static str>,
}

impl Process {
    /// The Python variable that holds one of its groups.
    pub fn variable(&self, group: &Group) -> Option<&super::Variable> {
        self.holders.variable(group.holder?)
    }

    pub fn is_main(&self) -> bool {
        self.header.flags & Header::MAIN != 0
    }

    pub fn rank(&self) -> Option<u32> {
        self.job.map(|_| self.header.rank.number)
    }

    /// Whether it is an image of its rank's first process.
    pub fn is_rank_main(&self) -> bool {
        self.job.is_some() && self.header.flags & Header::RANK_MAIN != 0
    }

    pub fn was_replaced(&self) -> bool {
        self.ended == Ended::Exec
    }

    /// Whether it handled `SIGTERM`, and ended by raising that again.
    pub fn shut_down(&self) -> bool {
        self.header.flags & Header::SHUT_DOWN != 0 && self.ended == Ended::Signal { number: libc::SIGTERM }
    }

    pub fn began_to_exit(&self) -> bool {
        self.header.state == State::Exit as u32 || self.header.exit_time != 0
    }

    /// Such as `server (pid 12)` or `train (rank 2, pid 12)`.
    pub fn label(&self) -> String {
        label(&self.command, self.rank(), self.header.pid)
    }
}

pub fn label(command: &[String], rank: Option<u32>, pid: u32) -> String {
    let program = command.first().and_then(|path| path.rsplit('/').next()).unwrap_or("a program");
    let rank = rank.map_or_else(String::new, |rank| format!("rank {rank}, "));
    format!("{} ({rank}pid {pid})", program.chars().take(60).collect::<String>())
}
