//! The command line.

mod arguments;
mod baseline;
mod check;
mod completions;
mod config;
mod diff;
mod doctor;
mod examples;
mod files;
mod judge_calls;
mod mark;
mod output;
mod pack;
mod policy;
mod report;
mod run;
mod selection;
mod settings;
mod suppress;
mod thresholds;
mod top;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::launch::{preload_path, stale_library};
use output::{complain, say, to_stdout};

/// The status for bad usage and for input that can't be read. `clap` uses it too.
const UNUSABLE: u8 = 2;
const HEADER: &[u8] = include_bytes!("../../../shim/include/gpuleak.h");

/// Finds host and GPU memory leaks, and tells them from pool memory.
#[derive(Parser)]
#[command(name = "gpuleak", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Record a program, then print its report to stderr
    Run(run::Arguments),
    /// Print the report for traces that were recorded earlier
    Report(report::Arguments),
    /// Fail if there are leaks, or too little evidence that there are none
    Check(check::Arguments),
    /// Write the leaks of a run to a file, for `check --baseline` to accept
    Baseline(baseline::Arguments),
    /// Show how the leaks changed between two runs or builds
    Diff(diff::Arguments),
    /// Print suppression rules for the leaks in traces
    Suppress(suppress::Arguments),
    /// Take a labelled checkpoint in a running traced process and its descendants
    Mark(mark::Arguments),
    /// Watch the totals and the fastest-growing stacks of running processes
    Top(top::Arguments),
    /// Make one small file of traces, with their symbols, that reports on any machine
    Pack(pack::Arguments),
    /// Say whether a program can be traced here, and what would be missed
    Doctor(doctor::Arguments),
    /// Print where libgpuleak.so is, for LD_PRELOAD
    LibPath,
    /// Print gpuleak.h, through which C and C++ programs take marks and name their pools
    Header,
    /// Print the script that completes gpuleak's commands in a shell
    Completions(completions::Arguments),
    #[command(hide = true)]
    JudgeCalls(judge_calls::Arguments),
}

pub fn main() -> ExitCode {
    let matches = examples::add_to(Arguments::command()).get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if matches!(
        arguments.command,
        Command::Run(_) | Command::Check(_) | Command::Doctor(_) | Command::LibPath
    ) {
        stale_library().into_iter().for_each(say);
    }
    ExitCode::from(match arguments.command {
        Command::Run(arguments) => run::run(arguments),
        Command::Report(arguments) => report::report(arguments),
        Command::Check(arguments) => check::check(arguments),
        Command::Baseline(arguments) => baseline::baseline(arguments),
        Command::Diff(arguments) => diff::diff(arguments),
        Command::Suppress(arguments) => suppress::suppress(arguments),
        Command::Mark(arguments) => mark::mark(arguments),
        Command::Top(arguments) => top::top(arguments),
        Command::Pack(arguments) => pack::pack(arguments),
        Command::Doctor(arguments) => doctor::doctor(arguments),
        Command::LibPath => lib_path(),
        Command::Header => to_stdout(|out| out.write_all(HEADER)).map_or_else(complain, |()| 0),
        Command::Completions(arguments) => completions::completions(arguments),
        Command::JudgeCalls(arguments) => judge_calls::judge_calls(arguments),
    })
}

fn lib_path() -> u8 {
    let path = match preload_path() {
        Ok(path) => path,
        Err(error) => return complain(error),
    };
    to_stdout(|out| out.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat()))
        .map_or_else(complain, |()| 0)
}
