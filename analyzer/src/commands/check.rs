//! `gpuleak check`

use std::ffi::OsString;
use std::io;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use gpuleak_format::Disclosure;

use super::UNUSABLE;
use super::output::{complain, say, to_stdout, wants_colour};
use super::policy::Terms;
use super::report::select;
use super::run::record_and_report;
use crate::analysis::{Settings, analyze};
use crate::gate::baseline::Baseline;
use crate::gate::{Decision, Status};
use crate::read::Cause;
use crate::render::{Format, Style, beyond_baseline, peaks_over_budget, summary};
use crate::report::{Report, Verdict};
use crate::symbolize::Symbolizer;

const CLEAN: u8 = 0;
const LEAKS: u8 = 1;
pub(super) const INCONCLUSIVE: u8 = 3;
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
    #[command(flatten)]
    selection: super::selection::Options,
    /// Show every group with its whole stack
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    commands: super::arguments::Options,
    /// The program to run, and its arguments
    #[arg(last = true, conflicts_with = "selection", value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    files: super::files::Options,
    #[command(flatten)]
    settings: super::settings::Options,
    #[command(flatten)]
    policy: super::policy::Options,
}

pub fn check(arguments: Arguments) -> u8 {
    let (settings, policy) = match arguments.settings.load_with_policy() {
        Ok((settings, policy)) => (settings, arguments.policy.over(policy)),
        Err(error) => return complain(error),
    };
    let every_group = arguments.all || arguments.files.need_every_group() || policy.covers(Verdict::Runtime);
    let settings = Settings { every_group, ..settings };
    let terms = match policy.baseline.as_deref().map(Baseline::read).transpose() {
        Ok(baseline) => Terms { policy, baseline },
        Err(error) => return complain(error),
    };
    if let Err(error) = arguments.files.make_ready() {
        return complain(error);
    }
    if arguments.command.is_empty() {
        check_traces(&arguments, &settings, &terms)
    } else {
        check_program(&arguments, &settings, &terms)
    }
}

fn check_traces(arguments: &Arguments, settings: &Settings, terms: &Terms) -> u8 {
    let (files, unreadable) = select(&arguments.paths, &arguments.selection.get());
    // The process ends next, which frees these far sooner than dropping them would.
    let symbolizer = ManuallyDrop::new(settings.symbolizer());
    let mut report = ManuallyDrop::new(analyze(files, unreadable, &symbolizer, settings));
    report.expect_only(&arguments.selection.get());
    if arguments.commands.shown() {
        report.show_arguments();
    }
    let decision = terms.decide(&report, None);
    let style = Style { format: Format::Text, all: arguments.all, colour: wants_colour(&io::stdout()) };
    style.prepare(&mut report, &decision, &symbolizer);
    if !report.processes.is_empty() {
        to_stdout(|out| style.write(&report, &decision, out)).unwrap_or_else(say);
    }
    terms.policy.filter.notes(&report).into_iter().for_each(say);
    conclude(arguments, &mut report, &decision, &symbolizer, |cause| {
        matches!(cause, Cause::NoTraces | Cause::NotSelected(_))
    })
}

fn check_program(arguments: &Arguments, settings: &Settings, terms: &Terms) -> u8 {
    let needed =
        if terms.policy.filter.needs_arguments() { Disclosure::Recorded } else { Disclosure::Hidden };
    let disclosure = arguments.commands.disclosure().max(needed);
    match record_and_report(
        &arguments.command,
        arguments.output.clone(),
        disclosure,
        arguments.all,
        settings,
        terms,
    ) {
        Ok((_, mut report, decision, symbolizer)) => {
            terms.policy.filter.notes(&report).into_iter().for_each(say);
            conclude(arguments, &mut report, &decision, &symbolizer, |cause| {
                matches!(cause, Cause::Empty | Cause::Blank | Cause::NoFolder(_))
            })
        }
        Err(error) => complain(error),
    }
}

/// Writes the files, says why, and gives the status. `is_no_evidence` tells a trace that never came
/// to be from bad input.
fn conclude(
    arguments: &Arguments,
    report: &mut Report,
    decision: &Decision,
    symbolizer: &Symbolizer,
    is_no_evidence: fn(&Cause) -> bool,
) -> u8 {
    let written = arguments.files.write(report, decision, arguments.all, symbolizer);
    let unreadable: Vec<_> = report.unreadable.iter().filter(|each| !is_no_evidence(&each.cause)).collect();
    if !unreadable.is_empty() {
        unreadable.into_iter().for_each(say);
        return UNUSABLE;
    }
    beyond_baseline(decision).into_iter().for_each(say);
    peaks_over_budget(decision, report).into_iter().for_each(say);
    say(format!("check {}", summary(decision, report)));
    match decision.status {
        Status::Passed if written => CLEAN,
        Status::Passed => complain("a file of --write is missing"),
        Status::Failed => LEAKS,
        Status::ProgramFailed => PROGRAM_FAILED,
        Status::Inconclusive => INCONCLUSIVE,
    }
}
