//! `gpuleak report`

use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use super::UNUSABLE;
use super::files::{BINARY, refuse_unfit, write_report};
use super::output::{complain, say, to_stdout, wants_colour};
use crate::analysis::{Settings, analyze};
use crate::gate::Decision;
use crate::read::jobs::Selection;
pub(super) use crate::read::select;
use crate::render::{Format, Style};
use crate::report::Report;
use crate::symbolize::Symbolizer;

#[derive(clap::Args)]
pub struct Arguments {
    /// Trace files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write the report to FILE, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Fold nothing away: every group in text, json and folded stacks, every finding in html and junit
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    commands: super::arguments::Options,
    #[command(flatten)]
    selection: super::selection::Options,
    #[command(flatten)]
    settings: super::settings::Options,
}

/// The report of `paths`, for a command that a part of them would mislead.
pub(super) fn read_whole(
    paths: &[PathBuf],
    selection: &Selection,
    symbolizer: &Symbolizer,
    settings: &Settings,
) -> Result<Report, String> {
    let (files, unreadable) = select(paths, selection);
    let mut report = analyze(files, unreadable, symbolizer, settings);
    report.expect_only(selection);
    report.unreadable.first().map(ToString::to_string).map_or(Ok(report), Err)
}

pub fn report(arguments: Arguments) -> u8 {
    let settings = match arguments.settings.load() {
        Ok(settings) => {
            Settings { every_group: arguments.all || arguments.format.needs_every_group(), ..settings }
        }
        Err(error) => return complain(error),
    };
    let (files, unreadable) = select(&arguments.paths, &arguments.selection.get());
    let fit = match &arguments.output {
        Some(path) => refuse_unfit(path, arguments.format),
        None if arguments.format == Format::Pprof && io::stdout().is_terminal() => {
            Err(format!("{BINARY} with -o"))
        }
        None => Ok(()),
    };
    if let Err(error) = fit {
        return complain(error);
    }
    // The process ends next, which frees these far sooner than dropping them would.
    let symbolizer = ManuallyDrop::new(settings.symbolizer());
    let mut report = ManuallyDrop::new(analyze(files, unreadable, &symbolizer, &settings));
    report.expect_only(&arguments.selection.get());
    if arguments.commands.shown() {
        report.show_arguments();
    }
    report.unreadable.iter().for_each(say);
    if report.processes.is_empty() {
        return UNUSABLE;
    }
    let colour = arguments.output.is_none() && wants_colour(&io::stdout());
    let (style, decision) =
        (Style { format: arguments.format, all: arguments.all, colour }, Decision::of(&report));
    style.prepare(&mut report, &decision, &symbolizer);
    style.caveat(&report, &decision).into_iter().for_each(say);
    let write = |out: &mut dyn Write| style.write(&report, &decision, out);
    let written = match &arguments.output {
        Some(path) => write_report(path, arguments.format, write),
        None => to_stdout(write),
    };
    written.map_or_else(complain, |()| if report.unreadable.is_empty() { 0 } else { UNUSABLE })
}
