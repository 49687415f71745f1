//! `gpuleak pack`

mod destination;
mod questions;
mod write;

use std::path::PathBuf;

use super::output::{complain, say};
use crate::render::{count, size};
use crate::symbolize::Symbolizer;
use write::{PackError, Packed};

#[derive(clap::Args)]
pub struct Arguments {
    /// Trace files, packs, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The pack to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    commands: super::arguments::Options,
    #[command(flatten)]
    selection: super::selection::Options,
    #[command(flatten)]
    symbols: super::settings::Symbols,
}

pub fn pack(arguments: Arguments) -> u8 {
    let symbolizer = match arguments.symbols.load() {
        Ok(options) => Symbolizer::new(options),
        Err(error) => return complain(error),
    };
    let (selection, with_arguments) = (arguments.selection.get(), arguments.commands.shown());
    match write::pack(&arguments.paths, &selection, &arguments.output, with_arguments, &symbolizer) {
        Ok(Packed { traces, trace_bytes, bytes, unreadable }) => {
            symbolizer.problems().iter().for_each(say);
            unreadable.iter().for_each(say);
            let done = format!(
                "packed {} of {} into {} ({})",
                count(traces as u64, "trace"),
                size(trace_bytes),
                arguments.output.display(),
                size(bytes)
            );
            if !unreadable.is_empty() {
                return complain(format!("{done}, without {} that can't be read", unreadable.len()));
            }
            say(done);
            0
        }
        Err(error) => {
            if let PackError::Input(unreadable) = &error {
                unreadable.iter().for_each(say);
            }
            complain(error)
        }
    }
}
