//! Folded stacks, for flame graph tools: `verdict;memory;outermost;...;innermost bytes`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use gpuleak_format::Memory;

use super::words::printable;
use super::{Input, frames};
use crate::report::{Ended, Group, Process, Report, Verdict, memory_name};
use crate::symbolize::stacks::PlaceId;

/// The leaks, and what may be one for lack of a check.
pub fn groups(report: &Report, all: bool) -> impl Iterator<Item = &Group> {
    let is_shown = move |(process, group): &(&Process, &Group)| {
        all || group.verdict.is_leak() || group.verdict == Verdict::Unknown && process.ended != Ended::Exec
    };
    report.groups().filter(is_shown).map(|(_, group)| group)
}

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let stacks = &input.report.stacks;
    // The format has no comments, and an empty file would say that nothing leaks.
    for doubt in &input.decision.doubts {
        writeln!(out, "inconclusive;{} 0", frame(&printable(doubt)))?;
    }
    let mut sums = BTreeMap::<_, u64>::new();
    for group in groups(input.report, input.all) {
        let sum =
            sums.entry((group.verdict, group.memory, frames::caller(stacks, group.location))).or_default();
        // Tools drop a stack that counts 0, as handles without a measured cost would.
        let least = if group.memory == Memory::Handle { group.total.objects } else { 0 };
        *sum = sum.saturating_add(group.weight().max(least));
    }
    let mut texts = HashMap::<PlaceId, String>::default();
    for ((verdict, memory, node), bytes) in sums {
        write!(out, "{};{}", verdict.name(), memory_name(memory))?;
        for place in stacks.places(node).collect::<Vec<_>>().into_iter().rev() {
            let text = texts.entry(place).or_insert_with(|| {
                stacks
                    .frames_at(place)
                    .rev()
                    .map(|each| format!(";{}", frame(&frames::label(&each))))
                    .collect()
            });
            out.write_all(text.as_bytes())?;
        }
        writeln!(out, " {bytes}")?;
    }
    Ok(())
}

/// A `;` would begin a frame, and a last word that is a number would be read as a second count.
fn frame(name: &str) -> String {
    let name = name.trim().replace(';', ":");
    match name.rsplit_once(char::is_whitespace) {
        Some((start, last)) if last.chars().all(|each| each.is_ascii_digit() || each == '.') => {
            format!("{start}_{last}")
        }
        _ => name,
    }
}
