//! `gpuleak suppress`

use std::path::PathBuf;

use super::output::{complain, say, to_stdout};
use super::report::read_whole;
use crate::judge::suppress::rules_for;
use crate::render::printable;
use crate::util::units::{count, plain_list};

#[derive(clap::Args)]
pub struct Arguments {
    /// Trace files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only this leak, counting from 1 in the report's order [default: all]
    #[arg(long, value_name = "NUMBER", value_parser = numbers)]
    leak: Vec<Numbers>,
    #[command(flatten)]
    selection: super::selection::Options,
    #[command(flatten)]
    settings: super::settings::Options,
}

type Numbers = Vec<u64>;

fn numbers(text: &str) -> Result<Numbers, String> {
    plain_list(text)?;
    text.split(',').map(|number| count(number, 0..=u64::MAX)).collect()
}

pub fn suppress(arguments: Arguments) -> u8 {
    print_rules(&arguments).map_or_else(complain, |()| 0)
}

fn print_rules(arguments: &Arguments) -> Result<(), Box<dyn std::error::Error>> {
    let settings = arguments.settings.load()?;
    let symbolizer = settings.symbolizer();
    let report = read_whole(&arguments.paths, &arguments.selection.get(), &symbolizer, &settings)?;
    report.symbol_problems.iter().for_each(say);
    let (leaks, wanted) = (report.findings.len() as u64, arguments.leak.concat());
    if let Some(number) = wanted.iter().find(|number| !(1..=leaks).contains(number)) {
        return Err(
            format!("there is no leak {number}: they count from 1, and the report has {leaks}").into()
        );
    }
    let chosen = (1..).zip(&report.findings);
    let chosen = chosen.filter(|(number, _)| wanted.is_empty() || wanted.contains(number));
    let mut lines = chosen.flat_map(|(_, finding)| rules_for(finding, &report, &symbolizer));
    Ok(to_stdout(|out| lines.try_for_each(|line| writeln!(out, "{}", printable(&line))))?)
}
