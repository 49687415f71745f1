//! `gpuleak mark`

use super::output::{complain, say};
use crate::live::{Answer, Running};
use crate::util::units::count;

#[derive(clap::Args)]
pub struct Arguments {
    /// A running process that is being traced
    #[arg(value_parser = |text: &str| count(text, 1..=i32::MAX as u64).map(|pid| pid as i32))]
    pid: i32,
    #[arg(default_value = "")]
    label: String,
    /// Check pointers too, which stops the process meanwhile
    #[arg(long)]
    scan: bool,
}

pub fn mark(arguments: Arguments) -> u8 {
    match Running::find(arguments.pid).and_then(|process| process.ask(&arguments.label, arguments.scan)) {
        Ok(Answer::Taken) => 0,
        Ok(Answer::Pending) => {
            say(format!("process {} is idle, and will take the mark when it next allocates", arguments.pid));
            0
        }
        Err(error) => complain(format!("process {}: {error}", arguments.pid)),
    }
}
