//! What changed between two runs, as text or JSON.

use std::io::{self, Write};

use gpuleak_format::Memory;
use serde_json::json;

use super::diff_peaks::PeakDifference;
use super::json::encode;
use super::words::{count, printable, size};
use crate::gate::baseline::{Change, Difference, LeakDifference};
use crate::report::memory_name;
use crate::util::total::Total;

const SCHEMA: u32 = 1;
const PARTS: usize = 10;

/// Leaks that are the same are only counted, unless `all` is set.
pub fn diff_text(
    differences: &[LeakDifference],
    peaks: Option<&[PeakDifference]>,
    notes: &[String],
    all: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let tally = |change: Change| {
        format!("{} {}", differences.iter().filter(|each| each.change == change).count(), change.name())
    };
    writeln!(out, "gpuleak: leaks: {}", Change::ALL.map(tally).join(", "))?;
    notes.iter().try_for_each(|note| writeln!(out, "  {}", printable(note)))?;
    for leak in differences.iter().filter(|each| all || each.change != Change::Same) {
        if let [only] = &leak.parts[..] {
            writeln!(out, "\n{}", printable(&headline(only, &place(leak, only, 1))))?;
            only.key.stack.iter().try_for_each(|function| writeln!(out, "\t@ {}", printable(function)))?;
            continue;
        }
        let place = place(leak, &leak.parts[0], 1);
        writeln!(out, "\n{}: a leak of {} parts{}", leak.change.name(), leak.parts.len(), printable(&place))?;
        let parts: Vec<_> = leak.parts.iter().filter(|part| all || part.change != Change::Same).collect();
        let shown = if all { parts.len() } else { PARTS.min(parts.len()) };
        for part in &parts[..shown] {
            writeln!(out, "  {}", printable(&headline(part, &functions(part, usize::MAX))))?;
        }
        if shown < parts.len() {
            writeln!(
                out,
                "  ... and {} (--all shows them)",
                count((parts.len() - shown) as u64, "more part")
            )?;
        }
    }
    peaks.into_iter().flatten().try_for_each(|peak| peak.write(all, out))
}

pub fn diff_json(
    differences: &[LeakDifference],
    peaks: Option<&[PeakDifference]>,
    notes: &[String],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut parts: Vec<_> = differences
        .iter()
        .enumerate()
        .flat_map(|(index, leak)| leak.parts.iter().map(move |part| (index, part)))
        .collect();
    parts.sort_by_key(|(_, part)| part.order());
    let part = |(finding, Difference { key, change, old, new }): (usize, &Difference)| {
        json!({
            "change": change.name(),
            "verdict": key.verdict.name(),
            "memory": memory_name(key.memory),
            "api": key.api,
            "stack": key.stack,
            "seen_at": differences[finding].seen_at,
            "old": { "bytes": old.bytes, "objects": old.objects },
            "new": { "bytes": new.bytes, "objects": new.objects },
            "finding": finding,
        })
    };
    let finding = |leak: &LeakDifference| json!({ "change": leak.change.name(), "seen_at": leak.seen_at });
    let findings: Vec<_> = differences.iter().map(finding).collect();
    let leaks: Vec<_> = parts.into_iter().map(part).collect();
    let peaks = peaks.map(|peaks| peaks.iter().map(PeakDifference::json).collect::<Vec<_>>());
    let diff =
        json!({ "schema": SCHEMA, "notes": notes, "findings": findings, "leaks": leaks, "peaks": peaks });
    writeln!(out, "{}", encode(&diff)?)
}

/// One line, about the part that changed most. It names that part's callers if the leak has others.
pub fn summary(leak: &LeakDifference) -> String {
    let first = &leak.parts[0];
    let alone = leak.parts.len() == 1 && leak.all_parts == 1;
    let text = headline(first, &place(leak, first, if alone { 1 } else { usize::MAX }));
    match leak.parts.len() as u64 - 1 {
        0 => text,
        others => format!("{text}, and {} of this leak", count(others, "more part")),
    }
}

/// Such as ` in load < main`.
fn functions(part: &Difference, depth: usize) -> String {
    match &part.key.stack[..depth.min(part.key.stack.len())] {
        [] => String::new(),
        functions => format!(" in {}", functions.join(" < ")),
    }
}

/// Such as ` in load at a.c:7`.
fn place(leak: &LeakDifference, part: &Difference, depth: usize) -> String {
    functions(part, depth) + &leak.seen_at.as_ref().map_or_else(String::new, |line| format!(" at {line}"))
}

/// Such as `larger: lost host memory from malloc in load at a.c:7: 1.0 KiB in 1 block -> 2.0 KiB in 2 blocks`.
fn headline(Difference { key, change, old, new }: &Difference, place: &str) -> String {
    let rounds_alike = old.bytes != new.bytes && size(old.bytes) == size(new.bytes);
    let amount = |total: &Total| match key.memory {
        Memory::Handle => total.objects.to_string(),
        _ if rounds_alike => format!("{} B in {}", total.bytes, count(total.objects, "block")),
        _ => format!("{} in {}", size(total.bytes), count(total.objects, "block")),
    };
    let amounts = match change {
        Change::New | Change::Same => amount(new),
        Change::Gone => amount(old),
        Change::Larger | Change::Smaller => format!("{} -> {}", amount(old), amount(new)),
    };
    let mut text = match key.memory {
        Memory::Handle => format!("{}: {} handles", change.name(), key.verdict.name()),
        memory => format!("{}: {} {} memory", change.name(), key.verdict.name(), memory_name(memory)),
    };
    text.extend(key.api.as_ref().map(|api| format!(" from {api}")));
    format!("{text}{place}: {amounts}")
}
