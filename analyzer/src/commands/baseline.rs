//! `gpuleak baseline`

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;

use super::check::INCONCLUSIVE;
use super::output::{complain, say, to_file, to_stdout};
use super::report::read_whole;
use crate::gate::baseline::Baseline;
use crate::gate::doubts;
use crate::read::{is_pack, is_trace};

#[derive(clap::Args)]
pub struct Arguments {
    /// Trace files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write the baseline to FILE, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: super::selection::Options,
    #[command(flatten)]
    processes: super::policy::Processes,
    #[command(flatten)]
    settings: super::settings::Options,
}

pub fn baseline(arguments: Arguments) -> u8 {
    write_baseline(&arguments).unwrap_or_else(complain)
}

fn write_baseline(arguments: &Arguments) -> Result<u8, Box<dyn Error>> {
    if let Some(output) = arguments.output.as_ref().filter(|output| is_trace(output) || is_pack(output)) {
        return Err(format!("{} is a trace, and the baseline would overwrite it", output.display()).into());
    }
    let (settings, policy) = arguments.settings.load_with_policy()?;
    let filter = arguments.processes.over(policy.filter);
    let report = read_whole(&arguments.paths, &arguments.selection.get(), &settings.symbolizer(), &settings)?;
    // The sum of several runs would let each later one leak that many times as much.
    if let Some(runs) = report.several_runs() {
        return Err(format!("a baseline is of one run, which --run picks. {runs}").into());
    }
    filter.notes(&report).into_iter().for_each(say);
    if let Some(doubt) = doubts(&report, &filter).first() {
        say(format!("no baseline was written, as the run is inconclusive: {doubt}"));
        return Ok(INCONCLUSIVE);
    }
    report.symbol_problems.iter().for_each(say);
    let baseline = Baseline::of(&report, |process| filter.counts(process));
    let write = |out: &mut dyn Write| baseline.write(out);
    match &arguments.output {
        Some(path) => to_file(path, write)?,
        None => to_stdout(write)?,
    }
    Ok(0)
}
