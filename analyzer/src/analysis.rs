//! Runs the stages from files to a [`Report`].

use std::path::PathBuf;

use foldhash::HashSet;

use crate::facts::image::{Image, Survey, gather};
use crate::facts::thresholds::Thresholds;
use crate::facts::{self, stacks_needing_lines};
use crate::judge::suppress::Suppressions;
use crate::judge::{jobs, judge, untraced};
use crate::knowledge::Knowledge;
use crate::read::{Catalog, Cause, Entry, Input, Trace, Unreadable};
use crate::report::Report;
use crate::symbolize::stacks::Stacks;
use crate::symbolize::{Options, PackedSymbols, Symbolizer};
use crate::util::heap;
use crate::util::parallel::in_order;
use crate::util::progress::Progress;

/// Past this many, which take about 50 MiB, time is traded for memory.
const OPEN_SOURCES: usize = 1 << 20;

pub struct Settings {
    pub knowledge: Knowledge,
    pub thresholds: Thresholds,
    pub suppressions: Suppressions,
    pub symbols: Options,
    /// Whether the report needs every group. Otherwise the small `runtime` ones are [one sum](crate::report::Process::omitted).
    pub every_group: bool,
}

impl Settings {
    pub fn symbolizer(&self) -> Symbolizer {
        Symbolizer::new(self.symbols.clone())
    }
}

/// Reports on the files that are whole. The others join `unreadable`.
pub fn analyze(
    files: Vec<impl Into<Input>>,
    mut unreadable: Vec<Unreadable>,
    symbolizer: &Symbolizer,
    settings: &Settings,
) -> Report {
    heap::return_large_blocks();
    let mut stacks = Stacks::default();
    let (mut images, mut needing_lines, mut sources) = (Vec::new(), HashSet::default(), 0);
    let entries = open(files, &mut unreadable, symbolizer);
    let progress = Progress::new("reading traces", entries.len());
    let read = |entry: &Entry| entry.read().map(|trace| (Survey::of(&trace), trace));
    in_order(&entries, Entry::bytes, read, |entry, read| {
        match read.map(|(survey, trace)| gather(entry.path().into(), &trace, survey, &mut stacks, symbolizer))
        {
            Ok(mut image) => {
                needing_lines.extend(stacks_needing_lines(&image));
                let compresses = sources > OPEN_SOURCES;
                sources += image.sources.len();
                if compresses {
                    heap::reuse_large_blocks();
                    image.compress();
                }
                images.push(image);
            }
            Err(error) => unreadable.push(error),
        }
        progress.advance(1);
    });
    drop(progress);
    heap::trim();
    stacks.find_lines(needing_lines, symbolizer);
    report(images, stacks, unreadable, symbolizer, settings)
}

/// Reports on a trace that has been read already.
pub fn analyze_trace(path: PathBuf, trace: &Trace, symbolizer: &Symbolizer, settings: &Settings) -> Report {
    let mut stacks = Stacks::default();
    let mut image = gather(path, trace, Survey::of(trace), &mut stacks, symbolizer);
    // Its children are not in question, and their traces are not read.
    image.launches.clear();
    stacks.find_lines(stacks_needing_lines(&image), symbolizer);
    report(vec![image], stacks, Vec::new(), symbolizer, settings)
}

/// The stacks that need their lines have them.
fn report(
    images: Vec<Image>,
    mut stacks: Stacks,
    unreadable: Vec<Unreadable>,
    symbolizer: &Symbolizer,
    settings: &Settings,
) -> Report {
    stacks.find_names(symbolizer);
    let untraced = untraced::find(&images, &settings.knowledge);
    let facts = facts::find(images, &mut stacks, &settings.knowledge, symbolizer, settings.thresholds);
    let (mut processes, findings) = judge(
        facts,
        &stacks,
        &settings.knowledge,
        symbolizer,
        settings.thresholds,
        &settings.suppressions,
        settings.every_group,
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
        untraced,
        symbol_problems: symbolizer.problems(),
    }
}

/// The traces in `files`. The symbolizer learns what the packs among them know.
pub(crate) fn open(
    files: Vec<impl Into<Input>>,
    unreadable: &mut Vec<Unreadable>,
    symbolizer: &Symbolizer,
) -> Vec<Entry> {
    let Catalog { entries, packs } = Catalog::open(files.into_iter().map(Into::into), unreadable);
    for pack in packs {
        let adopt = |symbols: PackedSymbols| {
            symbolizer
                .adopt(symbols)
                .ok_or(Cause::damaged("the pack's symbols refer to a text that it lacks"))
        };
        if let Err(cause) = pack.symbols().and_then(adopt) {
            unreadable.push(Unreadable { path: pack.path.clone(), cause });
        }
    }
    entries
}
