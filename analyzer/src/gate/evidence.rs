//! What a run's evidence lacks, and whether the program itself failed.

use std::collections::BTreeMap;
use std::io;

use gpuleak_format::{Header, Stop};

use super::{Filter, ranks, untraced};
use crate::report::{Ended, Process, Report};

/// The program that this command started, as its parent saw it end.
#[derive(Clone, Copy)]
pub struct Launched<'a> {
    pub program: &'a str,
    pub ended: Ended,
}

/// Why the evidence is incomplete, a sentence each. What was not seen of a process that `filter` leaves out
/// doesn't matter, but the main program's end always does.
pub fn doubts(report: &Report, filter: &Filter) -> Vec<String> {
    let mut doubts: Vec<String> =
        report.unreadable.iter().map(|unreadable| format!("{unreadable}.")).collect();
    if report.processes.is_empty() && doubts.is_empty() {
        doubts.push(NOTHING_TRACED.into());
    }
    doubts.extend(main_of_each_run(report).filter_map(|main| match main {
        Some(main) if main.is_rank_main() => None,
        Some(main) => unchecked(main),
        None => Some(NO_MAIN.into()),
    }));
    doubts.extend(ranks::doubts(report, filter));
    doubts.extend(untraced::doubts(report, filter));
    doubts.extend(report.processes.iter().filter(|process| filter.counts(process)).flat_map(blind_spots));
    doubts.dedup();
    doubts.extend(filter.doubts(report));
    doubts
}

/// The last image of each run's main program, if it was traced.
fn main_of_each_run(report: &Report) -> impl Iterator<Item = Option<&Process>> {
    let mut runs = BTreeMap::new();
    for process in &report.processes {
        let main = runs.entry(process.header.run).or_insert(None);
        *main = Some(process).filter(|process| process.is_main()).or(*main);
    }
    runs.into_values()
}

/// How a main program or a rank failed, if its trace says so.
pub(super) fn traced_failure(report: &Report) -> Option<String> {
    let ranks = report.jobs.iter().flat_map(|job| job.ranks.values()).map(|&index| &report.processes[index]);
    let mains = ranks.chain(main_of_each_run(report).flatten()).filter(|main| !main.shut_down());
    // A launcher ends the other ranks with `SIGTERM` when one has failed.
    let failures = mains.filter_map(|main| Some((main.ended, failure(&main.label(), main.ended)?)));
    failures.min_by_key(|&(ended, _)| ended == TERMINATED).map(|(_, how)| how)
}

/// The index of a process that ran out of memory, if it or a main program then failed. Where one
/// failure brings on others, the first is the one to read.
pub(super) fn ran_out_of_memory(report: &Report) -> Option<usize> {
    let ended_well = |process: &Process| {
        matches!(process.ended, Ended::Exit { status: 0 } | Ended::Exec | Ended::Running)
            || process.shut_down()
    };
    let main_failed = traced_failure(report).is_some();
    let counts = |process: &Process| process.exhaustion.is_some() && (main_failed || !ended_well(process));
    let failed = report.processes.iter().enumerate().filter(|(_, process)| counts(process));
    let latest_run = report.subject().map(|main| main.run);
    let order = |process: &Process| {
        (Some(process.run) != latest_run, process.header.started.saturating_add(process.timeline.end))
    };
    failed.min_by_key(|(_, process)| order(process)).map(|(index, _)| index)
}

const NOTHING_TRACED: &str = "Nothing was traced. A static or setuid program ignores LD_PRELOAD, and a \
                              folder that can't be written takes no trace.";
const NO_MAIN: &str = "There is no trace of the main program, only of processes that it started. A static \
                       or setuid program ignores LD_PRELOAD.";

const TERMINATED: Ended = Ended::Signal { number: libc::SIGTERM };

/// Says how the program that was launched for this report failed, if it did.
pub(super) fn launch_failure(Launched { program, ended }: Launched, report: &Report) -> Option<String> {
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

pub(super) fn unchecked(main: &Process) -> Option<String> {
    let what = why_unchecked(main)?;
    let since = main.checked_at.map_or_else(String::new, |time| format!(" after {:.1} s", time as f64 / 1e9));
    Some(format!("{} {what}, so there was no check for lost blocks{since}.", main.label()))
}

pub(super) fn why_unchecked(main: &Process) -> Option<String> {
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
