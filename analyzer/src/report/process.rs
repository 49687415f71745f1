//! One process image.

use std::path::PathBuf;

use gpuleak_format::{Header, State};

use super::{Device, Failure, Group, Holders, Pool, Resident};
use crate::growth::Timeline;
use crate::stacks::Biases;

pub struct Process {
    pub trace: PathBuf,
    pub header: Header,
    pub command: Vec<String>,
    pub ended: Ended,
    /// Whether the check for lost blocks ran at its exit.
    pub checked: bool,
    /// Failing that, when its latest check on request was.
    pub checked_at: Option<u64>,
    pub timeline: Timeline,
    /// When warm-up ended, if the user said so.
    pub warmup: Option<u64>,
    pub biases: Biases,
    /// Leaks first, and large before small.
    pub groups: Vec<Group>,
    pub holders: Holders,
    pub resident: Option<Resident>,
    pub pools: Vec<Pool>,
    pub failures: Vec<Failure>,
    pub devices: Vec<Device>,
    /// What was not seen, a sentence each.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Exit { status: i32 },
    Exec,
    Signal { number: i32 },
    Running,
    Unknown,
}

impl Ended {
    pub fn name(self) -> &'static str {
        match self {
            Ended::Exit { .. } => "exit",
            Ended::Exec => "exec",
            Ended::Signal { .. } => "signal",
            Ended::Running => "running",
            Ended::Unknown => "unknown",
        }
    }
}

impl Process {
    pub fn is_main(&self) -> bool {
        self.header.flags & Header::MAIN != 0
    }

    pub fn began_to_exit(&self) -> bool {
        self.header.state == State::Exit as u32 || self.header.exit_time != 0
    }

    /// Such as `server (pid 12)`.
    pub fn label(&self) -> String {
        let program = self.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or("a program");
        format!("{} (pid {})", program.chars().take(60).collect::<String>(), self.header.pid)
    }
}
