//! `gpuleak run`

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use gpuleak_format::Disclosure;

use super::output::{complain, say, to_stderr, wants_colour};
use super::policy::Terms;
use crate::analysis::{Settings, analyze};
use crate::gate::{Decision, Launched};
use crate::launch::{self, LaunchError};
use crate::render::{Format, Style};
use crate::report::{Ended, Report};
use crate::symbolize::Symbolizer;

const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the traces [default: $GPULEAK_OUT, or gpuleak-out]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Show every group with its whole stack
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    commands: super::arguments::Options,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    files: super::files::Options,
    #[command(flatten)]
    settings: super::settings::Options,
}

pub fn run(arguments: Arguments) -> u8 {
    let settings = match arguments.settings.load() {
        Ok(settings) => {
            Settings { every_group: arguments.all || arguments.files.need_every_group(), ..settings }
        }
        Err(error) => return complain(error),
    };
    if let Err(error) = arguments.files.make_ready() {
        return complain(error);
    }
    let disclosure = arguments.commands.disclosure();
    match record_and_report(
        &arguments.command,
        arguments.output,
        disclosure,
        arguments.all,
        &settings,
        &Terms::default(),
    ) {
        Ok((ended, mut report, decision, symbolizer)) => {
            // The status is the program's, even if a file can't be written.
            arguments.files.write(&mut report, &decision, arguments.all, &symbolizer);
            match ended {
                Ended::Signal { number } => 128u8.wrapping_add(number as u8),
                Ended::Exit { status } => status as u8,
                _ => unreachable!("a child that was waited for has exited or was signalled"),
            }
        }
        Err(error) => {
            let status = complain(&error);
            match error {
                LaunchError::Program { error, .. } if error.kind() == ErrorKind::NotFound => NOT_FOUND,
                LaunchError::Program { .. } => NOT_EXECUTABLE,
                _ => status,
            }
        }
    }
}

/// Runs `command`, which is not empty, and prints the report of that run to stderr.
pub(super) fn record_and_report(
    command: &[OsString],
    folder: Option<PathBuf>,
    disclosure: Disclosure,
    all: bool,
    settings: &Settings,
    terms: &Terms,
) -> Result<(Ended, Report, Decision, Symbolizer), LaunchError> {
    let run = launch::run(&command[0], &command[1..], launch::trace_folder(folder), disclosure)?;
    let symbolizer = settings.symbolizer();
    let mut report = analyze(run.files, run.unreadable, &symbolizer, settings);
    report.expect_own_ranks();
    let shown = disclosure == Disclosure::Shown;
    if shown {
        report.show_arguments();
    }
    let launched = Launched { program: &command[0].to_string_lossy(), ended: run.ended };
    let decision = terms.decide(&report, Some(launched));
    let style = Style { format: Format::Text, all, colour: wants_colour(&io::stderr()) };
    style.prepare(&mut report, &decision, &symbolizer);
    // The status is the program's or the gate's, even if stderr takes no report.
    let _ = to_stderr(|out| style.write(&report, &decision, out).and_then(|()| writeln!(out)));
    if !report.processes.is_empty() {
        let only = if run.shares_folder { format!(" --run {:016x}", run.id) } else { String::new() };
        let whole = if shown { " --arguments" } else { "" };
        say(format!(
            "to read this again: gpuleak report {}{only}{whole}",
            shell_word(&run.folder.to_string_lossy())
        ));
    }
    Ok((run.ended, report, decision, symbolizer))
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|character| character.is_alphanumeric() || "/._-+,:=@".contains(character)) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
