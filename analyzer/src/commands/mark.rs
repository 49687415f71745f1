//! `gpuleak mark`

use rayon::prelude::*;

use super::output::{complain, say};
use crate::live::family::with_descendants;
use crate::live::{Answer, Error, Running};
use crate::util::units::count;

/// How many processes are waited for at a time. An idle one takes a moment to wake.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    /// A running process. Its traced descendants, such as a server's workers, take the mark too
    #[arg(value_parser = |text: &str| count(text, 1..=i32::MAX as u64).map(|pid| pid as i32))]
    pid: i32,
    #[arg(default_value = "")]
    label: String,
    /// Check pointers too, which stops each process in turn
    #[arg(long)]
    scan: bool,
    /// Leave out its descendants
    #[arg(long)]
    alone: bool,
}

pub fn mark(arguments: Arguments) -> u8 {
    let Arguments { pid: first, ref label, scan, alone } = arguments;
    let mut pids = if alone { vec![first] } else { with_descendants(first) };
    // A traced program may have started this command.
    pids.retain(|&pid| pid == first || pid as u32 != std::process::id());
    let ask = |&pid: &i32| (pid, Running::find(pid).and_then(|process| process.ask(label, scan)));
    // A server goes on serving while only one of its workers is stopped.
    let threads = if scan { 1 } else { pids.len().min(AT_ONCE) };
    let answers: Vec<_> = match rayon::ThreadPoolBuilder::new().num_threads(threads).build() {
        Ok(pool) => pool.install(|| pids.par_iter().with_max_len(1).map(ask).collect()),
        Err(_) => pids.iter().map(ask).collect(),
    };
    let any_traced = answers.iter().any(|(_, answer)| answer.is_ok());
    let tell = |(pid, answer): (i32, Result<Answer, Error>)| match answer {
        Ok(Answer::Taken) => 0,
        Ok(Answer::Pending) => {
            say(format!("process {pid} is idle, and will take the mark when it next allocates"));
            0
        }
        // It may be `gpuleak run`, or a script that started the server.
        Err(Error::NotTraced) if any_traced => 0,
        Err(Error::NotTraced | Error::NoProcess | Error::Ended) if pid != first => 0,
        Err(Error::Access(error)) if pid != first && error.kind() == std::io::ErrorKind::NotFound => 0,
        Err(error) => complain(format!("process {pid}: {error}")),
    };
    answers.into_iter().map(tell).max().unwrap_or(0)
}
