//! How the peaks of two runs compare.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use gpuleak_format::Memory;
use serde_json::{Value, json};

use super::words::size;
use super::{frames, held, peaks};
use crate::gate::Filter;
use crate::gate::baseline::{Change, functions};
use crate::report::{Report, Scope, memory_name};
use crate::symbolize::Symbolizer;

const PARTS: usize = 5;

/// A run's highest peaks, under names that outlast a build.
pub struct Peaks(BTreeMap<Scope, Summary>);

#[derive(Default)]
struct Summary {
    bytes: u64,
    /// By function, the bytes, and the line that has most of them.
    parts: BTreeMap<String, (u64, String)>,
}

pub struct PeakDifference {
    scope: Scope,
    change: Change,
    /// Old and new.
    bytes: [u64; 2],
    /// A line that stands for its function, with the function's bytes. The largest change is first.
    parts: Vec<(String, [u64; 2])>,
}

impl Peaks {
    /// `None` if a trace is from a version that recorded no peaks.
    pub fn of(report: &mut Report, filter: &Filter, symbolizer: &Symbolizer) -> Option<Peaks> {
        report.processes.iter().all(|process| !process.peaks.is_empty()).then_some(())?;
        let stacks = peaks::stacks(report, &report.highest_peaks(|process| filter.counts(process)));
        report.stacks.find_lines(stacks, symbolizer);
        let mut all = BTreeMap::new();
        for (process, peak) in report.highest_peaks(|process| filter.counts(process)) {
            let mut parts = BTreeMap::<String, (u64, String)>::new();
            for holding in held::holdings(report, peaks::members(process, peak)) {
                let Some(frame) = holding.location.frame(&report.stacks) else { continue };
                let function = functions(holding.location, &report.stacks).into_iter().next();
                let part = parts.entry(function.unwrap_or_default()).or_insert((0, frames::brief(&frame)));
                part.0 = part.0.saturating_add(holding.amount.bytes);
            }
            parts.extend(peaks::without_stack(peak).map(|(name, total)| (name.clone(), (total.bytes, name))));
            all.insert(peak.scope.clone(), Summary { bytes: peak.bytes, parts });
        }
        Some(Peaks(all))
    }

    /// One for each scope that either run has. The largest change is first.
    pub fn differences(&self, new: &Peaks) -> Vec<PeakDifference> {
        let (scopes, none): (BTreeSet<_>, _) =
            (self.0.keys().chain(new.0.keys()).collect(), Summary::default());
        let difference = |scope: &Scope| {
            let [old, new] = [self, new].map(|peaks| peaks.0.get(scope).unwrap_or(&none));
            // The peak of the heap is not known more closely.
            let is_heap = scope.memory == Memory::Host && scope.pool.is_none();
            let noise = if is_heap { (old.bytes.max(new.bytes) / 100).max(1 << 20) } else { 0 };
            let change = match (old.bytes, new.bytes) {
                (old, new) if old.abs_diff(new) <= noise => Change::Same,
                (0, _) => Change::New,
                (_, 0) => Change::Gone,
                (old, new) if new > old => Change::Larger,
                _ => Change::Smaller,
            };
            let lines: BTreeMap<_, _> =
                old.parts.iter().chain(&new.parts).map(|(function, (_, line))| (function, line)).collect();
            let part = |(function, line): (&String, &String)| {
                (line.clone(), [old, new].map(|side| side.parts.get(function).map_or(0, |part| part.0)))
            };
            let mut parts: Vec<_> =
                lines.into_iter().map(part).filter(|(_, [old, new])| old != new).collect();
            parts.sort_by_key(|(_, [old, new])| Reverse(old.abs_diff(*new)));
            PeakDifference { scope: scope.clone(), change, bytes: [old.bytes, new.bytes], parts }
        };
        let mut differences: Vec<_> = scopes.into_iter().map(difference).collect();
        differences.sort_by_key(|each| Reverse(each.bytes[0].abs_diff(each.bytes[1])));
        differences
    }
}

impl PeakDifference {
    pub(super) fn write(&self, all: bool, out: &mut dyn Write) -> io::Result<()> {
        let [old, new] = self.bytes;
        let (change, name) = (self.change.name(), peaks::name(&self.scope));
        if self.change == Change::Same {
            return if all { writeln!(out, "\n{change}: {name}: peak {}", size(new)) } else { Ok(()) };
        }
        writeln!(out, "\n{change}: {name}: peak {} -> {}", size(old), size(new))?;
        let is_notable =
            |(_, [before, after]): &&(_, [u64; 2])| before.abs_diff(*after) >= old.abs_diff(new) / 100;
        let mut parts = self.parts.iter().take_while(is_notable).take(if all { usize::MAX } else { PARTS });
        parts.try_for_each(|(line, [old, new])| writeln!(out, "  {line}: {} -> {}", size(*old), size(*new)))
    }

    pub(super) fn json(&self) -> Value {
        let parts = self.parts.iter().map(|(line, [old, new])| json!({ "at": line, "old": old, "new": new }));
        json!({
            "change": self.change.name(),
            "memory": memory_name(self.scope.memory),
            "device": self.scope.device,
            "pool": self.scope.pool.as_deref(),
            "old": self.bytes[0],
            "new": self.bytes[1],
            "parts": parts.collect::<Vec<_>>(),
        })
    }
}
