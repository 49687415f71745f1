//! What changed between two runs, as text or JSON.

use std::io::{self, Write};

use gpuleak_format::Memory;
use serde_json::json;

use super::json::encode;
use super::words::{count, printable, size};
use crate::baseline::{Change, Difference};
use crate::report::memory_name;
use crate::total::Total;

const SCHEMA: u32 = 1;

/// Leaks that are the same are only counted, unless `all` is set.
pub fn diff_text(
    differences: &[Difference],
    notes: &[String],
    all: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let tally = |change: Change| {
        format!("{} {}", differences.iter().filter(|each| each.change == change).count(), change.name())
    };
    writeln!(out, "gpuleak: leaks: {}", Change::ALL.map(tally).join(", "))?;
    notes.iter().try_for_each(|note| writeln!(out, "  {}", printable(note)))?;
    for difference in differences.iter().filter(|each| all || each.change != Change::Same) {
        writeln!(out, "\n{}", printable(&headline(difference)))?;
        difference.key.stack.iter().try_for_each(|function| writeln!(out, "\t@ {}", printable(function)))?;
    }
    Ok(())
}

pub fn diff_json(differences: &[Difference], notes: &[String], out: &mut dyn Write) -> io::Result<()> {
    let leak = |Difference { key, change, old, new, seen_at }: &Difference| {
        json!({
            "change": change.name(),
            "verdict": key.verdict.name(),
            "memory": memory_name(key.memory),
            "api": key.api,
            "stack": key.stack,
            "seen_at": seen_at,
            "old": { "bytes": old.bytes, "objects": old.objects },
            "new": { "bytes": new.bytes, "objects": new.objects },
        })
    };
    let leaks: Vec<_> = differences.iter().map(leak).collect();
    writeln!(out, "{}", encode(&json!({ "schema": SCHEMA, "notes": notes, "leaks": leaks }))?)
}

/// Such as `larger: lost host memory from malloc in load at a.c:7: 1.0 KiB in 1 block -> 2.0 KiB in 2 blocks`.
pub fn headline(Difference { key, change, old, new, seen_at }: &Difference) -> String {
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
    text.extend(key.stack.first().map(|function| format!(" in {function}")));
    text.extend(seen_at.as_ref().map(|place| format!(" at {place}")));
    format!("{text}: {amounts}")
}
