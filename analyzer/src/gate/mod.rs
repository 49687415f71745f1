//! Decides whether a run passes. It never passes for lack of evidence.

pub mod baseline;
mod budget;
mod fail_on;
mod filter;
mod policy;
mod ranks;
mod untraced;

use std::collections::BTreeMap;
use std::io;

use gpuleak_format::{Header, Stop};

pub use budget::Budget;
pub use fail_on::FailOn;
pub use filter::Filter;
pub use policy::{Policy, Ruling, Tally};

use crate::report::{Ended, Process, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    Leaks,
    Inconclusive,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Clean => "clean",
            Outcome::Leaks => "leaks",
            Outcome::Inconclusive => "inconclusive",
        }
    }
}

pub struct Gate {
    pub outcome: Outcome,
    /// Why the evidence is incomplete, a sentence each. There can be leaks as well.
    pub doubts: Vec<String>,
    /// How a main program failed, if its trace says so.
    pub failed: Option<String>,
}

impl Gate {
    pub fn of(report: &Report) -> Gate {
        Gate::among(report, &Filter::default())
    }

    /// Without the blind spots of processes that don't count. The main program's end always does.
    fn among(report: &Report, filter: &Filter) -> Gate {
        let mut doubts: Vec<String> =
            report.unreadable.iter().map(|unreadable| format!("{unreadable}.")).collect();
        if report.processes.is_empty() && doubts.is_empty() {
            doubts.push(NOTHING_TRACED.into());
        }
        // Processes are in order of time, so each run is left with its main program's last image.
        let mut runs = BTreeMap::new();
        for process in &report.processes {
            let main = runs.entry(process.header.run).or_insert(None);
            *main = Some(process).filter(|process| process.is_main()).or(*main);
        }
        doubts.extend(runs.values().filter_map(|main| match main {
            Some(main) if main.is_rank_main() => None,
            Some(main) => unchecked(main),
            None => Some(NO_MAIN.into()),
        }));
        doubts.extend(ranks::doubts(report, filter));
        doubts.extend(untraced::doubts(report, filter));
        doubts.extend(report.processes.iter().filter(|process| filter.counts(process)).flat_map(blind_spots));
        doubts.dedup();
        let outcome = match (report.findings.is_empty(), doubts.is_empty()) {
            (false, _) => Outcome::Leaks,
            (true, false) => Outcome::Inconclusive,
            (true, true) => Outcome::Clean,
        };
        let ranks =
            report.jobs.iter().flat_map(|job| job.ranks.values()).map(|&index| &report.processes[index]);
        let mains = ranks.chain(runs.into_values().flatten()).filter(|main| !main.shut_down());
        // A launcher ends the other ranks with `SIGTERM` when one has failed.
        let failures = mains.filter_map(|main| Some((main.ended, failure(&main.label(), main.ended)?)));
        let failed = failures.min_by_key(|&(ended, _)| ended == TERMINATED).map(|(_, how)| how);
        Gate { outcome, doubts, failed }
    }
}

const NOTHING_TRACED: &str = "Nothing was traced. A static or setuid program ignores LD_PRELOAD, and a \
                              folder that can't be written takes no trace.";
const NO_MAIN: &str = "There is no trace of the main program, only of processes that it started. A static \
                       or setuid program ignores LD_PRELOAD.";

const TERMINATED: Ended = Ended::Signal { number: libc::SIGTERM };

/// Says how the program that was launched for this report failed, if it did.
pub fn launch_failure(program: &str, ended: Ended, report: &Report) -> Option<String> {
    let main = report.processes.iter().rfind(|process| process.is_main());
    failure(program, ended).filter(|_| !(ended == TERMINATED && main.is_some_and(Process::shut_down)))
}

fn failure(program: &str, ended: Ended) -> Option<String> {
    match ended {
        Ended::Exit { status } if status != 0 => Some(format!("{program} exited with status {status}")),
        Ended::Signal { number } => Some(format!("{program} was ended by {}", signal_name(number))),
        _ => None,
    }
}

fn unchecked(main: &Process) -> Option<String> {
    let what = why_unchecked(main)?;
    let since = main.checked_at.map_or_else(String::new, |time| format!(" after {:.1} s", time as f64 / 1e9));
    Some(format!("{} {what}, so there was no check for lost blocks{since}.", main.label()))
}

fn why_unchecked(main: &Process) -> Option<String> {
    Some(match main.ended {
        Ended::Exec => "replaced itself with a program that was not traced".into(),
        _ if main.checked => return None,
        Ended::Signal { number } => format!("was ended by {}", signal_name(number)),
        Ended::Running => "is still running".into(),
        _ if main.began_to_exit() => "began to exit, but did not get to the end".into(),
        Ended::Exit { .. } | Ended::Unknown => "was killed, crashed, or is running somewhere else".into(),
    })
}

fn blind_spots(process: &Process) -> impl Iterator<Item = String> {
    let header = &process.header;
    let heap = (header.flags & Header::HEAP_UNSEEN != 0)
        .then(|| format!("{} has a malloc of its own, so its heap was not seen.", process.label()));
    let stop = (header.stop != 0).then(|| {
        let why = match Stop::from_code(header.stop) {
            Some(Stop::File) => "the trace file could not grow",
            Some(Stop::Memory) => "there was no memory for the tables",
            Some(Stop::Ids) => "there were too many different stacks",
            Some(Stop::Sandbox) => "its seccomp filter forbids a system call that the tracer needs",
            None => "the cause is unknown",
        };
        let error = match header.stop_errno {
            0 => String::new(),
            errno => format!(": {}", io::Error::from_raw_os_error(errno)),
        };
        format!("Recording of {} stopped early, as {why}{error}.", process.label())
    });
    heap.into_iter().chain(stop)
}

fn signal_name(number: i32) -> String {
    let name = match number {
        libc::SIGHUP => "SIGHUP",
        libc::SIGINT => "SIGINT",
        libc::SIGQUIT => "SIGQUIT",
        libc::SIGILL => "SIGILL",
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGKILL => "SIGKILL",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGTERM => "SIGTERM",
        _ => return format!("signal {number}"),
    };
    format!("signal {number} ({name})")
}
