//! `gpuleak diff`

use std::error::Error;
use std::path::{Path, PathBuf};

use super::output::{complain, to_stdout};
use super::report::read_whole;
use crate::analysis::Settings;
use crate::gate::Filter;
use crate::gate::baseline::{Baseline, differences, is_baseline};
use crate::gate::doubts;
use crate::render::{Peaks, diff_json, diff_text};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A trace, a folder of traces or a baseline
    old: PathBuf,
    /// Likewise
    new: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// In text, also show the leaks and the peaks that are the same
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    processes: super::policy::Processes,
    #[command(flatten)]
    settings: super::settings::Options,
}

#[derive(Default)]
struct Side {
    leaks: Baseline,
    /// A baseline has none, and neither has an older trace.
    peaks: Option<Peaks>,
    /// Why it may mislead, a sentence each.
    notes: Vec<String>,
    lost_names: bool,
}

pub fn diff(arguments: Arguments) -> u8 {
    compare(&arguments).map_or_else(complain, |()| 0)
}

fn compare(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let (settings, policy) = arguments.settings.load_with_policy()?;
    let filter = arguments.processes.over(policy.filter);
    let mut old = read(&arguments.old, &settings, &filter)?;
    let mut new = read(&arguments.new, &settings, &filter)?;
    if old.lost_names {
        new.leaks.forget_names_lost_in(&old.leaks);
    }
    if new.lost_names {
        old.leaks.forget_names_lost_in(&new.leaks);
    }
    let (differences, notes) = (differences(&old.leaks, &new.leaks), [old.notes, new.notes].concat());
    let peaks = old.peaks.zip(new.peaks).map(|(old, new)| old.differences(&new));
    Ok(to_stdout(|out| match arguments.format {
        Format::Text => diff_text(&differences, peaks.as_deref(), &notes, arguments.all, out),
        Format::Json => diff_json(&differences, peaks.as_deref(), &notes, out),
    })?)
}

fn read(path: &Path, settings: &Settings, filter: &Filter) -> Result<Side, Box<dyn Error>> {
    if is_baseline(path) {
        return Ok(Side { leaks: Baseline::read(path)?, ..Side::default() });
    }
    let symbolizer = settings.symbolizer();
    let mut report = read_whole(&[path.into()], &Default::default(), &symbolizer, settings)?;
    let notes = doubts(&report, filter).into_iter().chain(filter.notes(&report)).chain(report.several_runs());
    let notes = notes.chain(report.symbol_problems.iter().cloned());
    Ok(Side {
        leaks: Baseline::of(&report, |process| filter.counts(process)),
        notes: notes.map(|note| format!("{}: {note}", path.display())).collect(),
        lost_names: !report.symbol_problems.is_empty(),
        peaks: Peaks::of(&mut report, filter, &symbolizer),
    })
}
