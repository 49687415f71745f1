//! Runs the stages from files to a [`Report`].

use std::path::PathBuf;

use crate::classify::{classify, jobs, stacks_needing_lines};
use crate::gather::gather;
use crate::growth::Thresholds;
use crate::knowledge::Knowledge;
use crate::read::{Unreadable, read_trace};
use crate::report::Report;
use crate::stacks::Stacks;
use crate::suppress::Suppressions;
use crate::symbolize::{Options, Symbolizer};

pub struct Settings {
    pub knowledge: Knowledge,
    pub thresholds: Thresholds,
    pub suppressions: Suppressions,
    pub symbols: Options,
}

impl Settings {
    pub fn symbolizer(&self) -> Symbolizer {
        Symbolizer::new(self.symbols.clone())
    }
}

/// Reports on the files that are whole. The others join `unreadable`.
pub fn analyze(
    files: Vec<PathBuf>,
    mut unreadable: Vec<Unreadable>,
    symbolizer: &Symbolizer,
    settings: &Settings,
) -> Report {
    let mut stacks = Stacks::default();
    let mut images = Vec::new();
    for path in files {
        match read_trace(&path) {
            Ok(trace) => images.push(gather(path, &trace, &mut stacks, symbolizer)),
            Err(cause) => unreadable.push(Unreadable { path, cause }),
        }
    }
    stacks.find_lines(stacks_needing_lines(&images), symbolizer);
    stacks.find_names(symbolizer);
    let (mut processes, findings) = classify(
        images,
        &mut stacks,
        &settings.knowledge,
        symbolizer,
        settings.thresholds,
        &settings.suppressions,
    );
    let jobs = jobs(&mut processes, &findings);
    let suppressions = settings.suppressions.listed();
    Report {
        stacks,
        processes,
        jobs,
        findings,
        suppressions,
        unreadable,
        symbol_problems: symbolizer.problems(),
    }
}
