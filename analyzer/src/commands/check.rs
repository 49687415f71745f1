//! `gpuleak check`

use std::ffi::OsString;
use std::path::PathBuf;

use super::UNUSABLE;
use super::output::{complain, say, to_stdout};
use super::report::{run_id, select};
use super::run::record_and_report;
use crate::analysis::{Settings, analyze};
use crate::gate::{Gate, Outcome, failure};
use crate::read::Cause;
use crate::render::{Format, Style};
use crate::report::Report;
use crate::symbolize::{Options, Symbolizer};

const CLEAN: u8 = 0;
const LEAKS: u8 = 1;
const INCONCLUSIVE: u8 = 3;
const PROGRAM_FAILED: u8 = 4;

#[derive(clap::Args)]
#[command(
    override_usage = "gpuleak check [OPTIONS] <PATH>...\n       gpuleak check [OPTIONS] -- <CMD>...",
    after_help = "Exit status: 0 clean, 1 leaks, 2 bad usage or unreadable, 3 inconclusive, 4 the program failed."
)]
pub struct Arguments {
    /// Trace files, or folders of them
    #[arg(value_name = "PATH", required_unless_present = "command", conflicts_with = "command")]
    paths: Vec<PathBuf>,
    /// With a command, the folder for the traces [default: $GPULEAK_OUT, or gpuleak-out]
    #[arg(short, long, value_name = "DIR", conflicts_with = "paths")]
    output: Option<PathBuf>,
    /// With paths, read only the traces of this run
    #[arg(long, value_name = "HEX", value_parser = run_id, conflicts_with = "command")]
    run: Option<u64>,
    /// Show every group with its whole stack
    #[arg(long)]
    all: bool,
    /// The program to run, and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    settings: super::settings::Options,
}

pub fn check(arguments: Arguments) -> u8 {
    let settings = match arguments.settings.load() {
        Ok(settings) => settings,
        Err(error) => return complain(error),
    };
    if arguments.command.is_empty() {
        check_traces(&arguments, &settings)
    } else {
        check_program(arguments, &settings)
    }
}

fn check_traces(arguments: &Arguments, settings: &Settings) -> u8 {
    let (files, unreadable) = select(&arguments.paths, arguments.run);
    let symbolizer = Symbolizer::new(Options::default());
    let mut report = analyze(files, unreadable, &symbolizer, settings);
    let gate = Gate::of(&report);
    let style = Style { format: Format::Text, all: arguments.all };
    style.prepare(&mut report, &symbolizer);
    if !report.processes.is_empty() {
        to_stdout(|out| style.write(&report, &gate, out)).unwrap_or_else(say);
    }
    conclude(&report, &gate, gate.failed.clone(), |cause| {
        matches!(cause, Cause::NoTraces | Cause::NotOfRun(_))
    })
}

fn check_program(arguments: Arguments, settings: &Settings) -> u8 {
    match record_and_report(&arguments.command, arguments.output, arguments.all, settings) {
        Ok((ended, report, gate)) => {
            let failed = failure(&arguments.command[0].to_string_lossy(), ended);
            conclude(&report, &gate, failed, |cause| {
                matches!(cause, Cause::Empty | Cause::Blank | Cause::NoFolder(_))
            })
        }
        Err(error) => complain(error),
    }
}

/// Says why, and gives the status. `is_no_evidence` tells a trace that never came to be from bad input.
fn conclude(report: &Report, gate: &Gate, failed: Option<String>, is_no_evidence: fn(&Cause) -> bool) -> u8 {
    let unreadable: Vec<_> = report.unreadable.iter().filter(|each| !is_no_evidence(&each.cause)).collect();
    if !unreadable.is_empty() {
        unreadable.into_iter().for_each(say);
        return UNUSABLE;
    }
    let (status, why) = match (gate.outcome, failed) {
        (Outcome::Leaks, _) if report.findings.len() == 1 => (LEAKS, "failed: 1 leak".into()),
        (Outcome::Leaks, _) => (LEAKS, format!("failed: {} leaks", report.findings.len())),
        (_, Some(failed)) => (PROGRAM_FAILED, format!("failed: {failed}")),
        (Outcome::Inconclusive, None) => (INCONCLUSIVE, format!("inconclusive: {}", gate.doubts[0])),
        (Outcome::Clean, None) => (CLEAN, "passed: no leaks".into()),
    };
    say(format!("check {why}"));
    status
}
