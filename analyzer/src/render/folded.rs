//! Folded stacks, for flame graph tools: `verdict;memory;outermost;...;innermost bytes`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use gpuleak_format::Memory;

use super::words::printable;
use super::{Input, frames, peaks};
use crate::report::{Ended, Group, Process, Report, Verdict, memory_name};
use crate::symbolize::stacks::{Node, PlaceId, Stacks};
use crate::util::total::Total;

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
    let mut texts = Texts::default();
    for ((verdict, memory, node), bytes) in sums {
        write!(out, "{};{}", verdict.name(), memory_name(memory))?;
        write_stack(stacks, node, bytes, &mut texts, out)?;
    }
    Ok(())
}

/// `what it is the peak of;outermost;...;innermost bytes`. A pool's own peak would count its blocks a second time.
pub fn write_peaks(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let (stacks, mut texts) = (&input.report.stacks, Texts::default());
    for (_, peak) in peaks::highest(input.report).into_iter().filter(|(_, peak)| peak.scope.pool.is_none()) {
        let name = frame(&format!("peak of {}", peaks::name(&peak.scope)));
        let mut sums = BTreeMap::<_, Total>::new();
        for group in &peak.groups {
            *sums.entry(frames::caller(stacks, group.location)).or_default() += group.total;
        }
        for (node, total) in sums {
            out.write_all(name.as_bytes())?;
            write_stack(stacks, node, total.bytes, &mut texts, out)?;
        }
        for (part, total) in peaks::without_stack(peak) {
            writeln!(out, "{name};{} {}", frame(&part), total.bytes)?;
        }
    }
    Ok(())
}

/// The frames at each place that has been written.
type Texts = HashMap<PlaceId, String>;

fn write_stack(
    stacks: &Stacks,
    node: Node,
    bytes: u64,
    texts: &mut Texts,
    out: &mut dyn Write,
) -> io::Result<()> {
    for place in stacks.places(node).collect::<Vec<_>>().into_iter().rev() {
        let text = texts.entry(place).or_insert_with(|| {
            stacks.frames_at(place).rev().map(|each| format!(";{}", frame(&frames::label(&each)))).collect()
        });
        out.write_all(text.as_bytes())?;
    }
    writeln!(out, " {bytes}")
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
