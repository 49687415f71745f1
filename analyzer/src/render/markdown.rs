//! GitHub's Markdown, for a job summary or a comment.
//!
//! Text from the traced program stands only in code spans and fenced blocks, where nothing is
//! markup, a link or a mention.

use std::io::{self, Write};

use super::Input;
use super::decision::reason;
use super::entry::{Entry, entries, suspects};
use super::text::{Part, excerpt, summary_rows};
use super::words::{count, printable, shorten};
use crate::gate::{Effect, Status};

const ROWS: usize = 50;
const STACKS: usize = 20;
const REASONS: usize = 25;
const LINE_LENGTH: usize = 500;
/// With the limits above, this keeps the whole under the 1 MiB that a job summary may have.
const BLOCK_BYTES: usize = 16 << 10;

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let Input { report, decision, .. } = *input;
    let sign = match decision.status {
        Status::Passed => "✅",
        Status::Inconclusive => "⚠️",
        Status::Failed | Status::ProgramFailed => "❌",
    };
    writeln!(out, "## {sign} gpuleak: {}\n", input.headline())?;
    if let Some(subject) = input.subject() {
        let leaked = input.amount().map_or_else(String::new, |leaked| format!("**{leaked}** in "));
        writeln!(out, "{leaked}{}\n", code(&subject))?;
    }
    let mut reasons = input.reasons();
    if reasons.len() > REASONS {
        let left = reasons.drain(REASONS..).count();
        reasons.push(format!("... and {left} more"));
    }
    if !reasons.is_empty() {
        block(&reasons.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"), out)?;
    }
    if !report.processes.is_empty() {
        let rows = summary_rows(report);
        row(&rows[0], out)?;
        writeln!(out, "|---|{}", "--:|".repeat(rows[0].len() - 1))?;
        rows[1..].iter().try_for_each(|cells| row(cells, out))?;
        writeln!(out)?;
    }
    list("Findings", &entries(report, decision), out)?;
    list("The largest stacks that had no check for lost blocks", &suspects(report), out)?;
    for (title, part) in [
        ("Holders", Part::Held(decision)),
        ("Peaks", Part::Peaks),
        ("Pools", Part::Pools),
        ("Devices", Part::Devices),
        ("Host memory", Part::Resident),
        ("Suppressions", Part::Suppressions),
        ("Notes", Part::Notes),
    ] {
        let text = excerpt(report, part);
        if !text.is_empty() {
            folded(title, &text, false, out)?;
        }
    }
    Ok(())
}

fn list(title: &str, entries: &[Entry], out: &mut dyn Write) -> io::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    writeln!(out, "### {title}\n\n| | Check | What | Amount | Memory | Where |\n|--:|---|---|--:|---|---|")?;
    for (number, entry) in (1..).zip(entries.iter().take(ROWS)) {
        let effect = match entry.effect {
            Effect::Fails => "**fails**",
            Effect::Allowed(why) => reason(why),
        };
        let mut place = code(&entry.place()).replace('|', "\\|");
        place.extend(entry.ranks().map(|ranks| format!(" in {}", shorten(&ranks, LINE_LENGTH))));
        row(
            &[number.to_string(), effect.into(), entry.rule().into(), entry.amount(), entry.memory(), place],
            out,
        )?;
    }
    writeln!(out)?;
    if entries.len() > ROWS {
        let left = count((entries.len() - ROWS) as u64, "more finding");
        writeln!(out, "... and {left}, which `gpuleak report --all` shows.\n")?;
    }
    (1..).zip(entries.iter().take(STACKS)).try_for_each(|(number, entry)| {
        let title = format!("{number}. {}: {}", entry.rule(), entry.amount());
        folded(&title, &entry.text(), number == 1 && entry.fails(), out)
    })
}

fn row(cells: &[String], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "| {} |", cells.join(" | "))
}

/// `title` has no text from the traced program.
fn folded(title: &str, text: &str, open: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<details{}><summary>{title}</summary>\n", if open { " open" } else { "" })?;
    block(text, out)?;
    writeln!(out, "</details>\n")
}

fn block(text: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut shown = String::new();
    for line in text.lines() {
        if shown.len() > BLOCK_BYTES {
            shown += "...\n";
            break;
        }
        shown += &shorten(&line.replace('\t', "    "), LINE_LENGTH);
        shown.push('\n');
    }
    let fence = fence(&shown, 3);
    writeln!(out, "{fence}text\n{shown}{fence}\n")
}

fn code(text: &str) -> String {
    let text = shorten(&printable(text), LINE_LENGTH).into_owned();
    let fence = fence(&text, 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
