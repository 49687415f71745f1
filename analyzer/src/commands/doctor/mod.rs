//! `gpuleak doctor`: finds out, before a long run, whether it would be traced and what would be missed.

mod machine;
mod program;
mod remark;

use std::ffi::OsString;
use std::path::PathBuf;

use self::remark::Level;
use super::output::{complain, to_stdout};
use crate::launch::trace_folder;
use crate::render::printable;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 it can be traced, 1 it can't, 2 bad usage or no such program.")]
pub struct Arguments {
    /// The folder that the traces would go to [default: $GPULEAK_OUT, or gpuleak-out]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The program to examine. It is not run
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn doctor(arguments: Arguments) -> u8 {
    let of_program = match arguments.command.first().map(|name| program::examine(name)).transpose() {
        Ok(remarks) => remarks.unwrap_or_default(),
        Err(error) => return complain(error),
    };
    let mut remarks = machine::examine(&trace_folder(arguments.output));
    remarks.extend(of_program);
    let subject = arguments.command.first().map_or("Programs".into(), |name| name.to_string_lossy());
    let (status, conclusion) = match remarks.iter().map(|remark| remark.level).max() {
        Some(Level::Problem) => (1, "can't be checked for leaks here"),
        Some(Level::Limit) => (0, "can be traced, within those limits"),
        _ => (0, "can be traced"),
    };
    let written = to_stdout(|out| {
        for remark in &remarks {
            writeln!(out, "{:8} {}", remark.level.name(), printable(&remark.text))?;
        }
        writeln!(out, "\n{} {conclusion}.", printable(&subject))
    });
    written.map_or_else(complain, |()| status)
}
