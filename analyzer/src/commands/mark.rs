//! `gpuleak mark`

use super::output::{complain, say};
use crate::live::{Answer, Running};

#[derive(clap::Args)]
pub struct Arguments {
    /// A running process that is being traced
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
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
