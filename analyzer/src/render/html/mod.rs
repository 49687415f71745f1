//! One page that needs nothing else. All but its two charts reads without scripts.

mod findings;
mod flame;
mod markup;
mod source;
mod tables;
mod timeline;
mod tree;
mod views;

use std::io::{self, Write};

use serde_json::json;

pub use views::stacks;

use super::Input;
use super::entry::{Entry, Topic, entries, suspects};
use super::json::encode;
use super::text::{Part, excerpt};
use crate::gate::Status;
use markup::{Text, each, list, preformatted};

const PAGE: &str = include_str!("assets/page.html");
const STYLES: [&str; 2] = [include_str!("assets/page.css"), include_str!("assets/parts.css")];
const SCRIPTS: [&str; 7] = [
    include_str!("assets/common.js"),
    include_str!("assets/findings.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/tree.js"),
    include_str!("assets/flame_canvas.js"),
    include_str!("assets/lines.js"),
    include_str!("assets/flame.js"),
];
const REASONS: usize = 25;

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let Input { report, decision, .. } = *input;
    let (flame, timeline) = (flame::Chart::of(report), timeline::Chart::of(report));
    let (failures, leaks): (Vec<Entry>, _) =
        entries(report, decision).into_iter().partition(|entry| matches!(entry.topic, Topic::Failure(_)));
    let mut cards = findings::Cards::new(input);
    let notes = [Part::Suppressions, Part::Notes].map(|part| preformatted(&excerpt(report, part)));
    let sections = [
        ("summary", "Summary", tables::summary(report)),
        ("findings", "Findings", cards.list(&leaks)),
        ("failures", "Failures", cards.list(&failures)),
        ("holders", "Holders", preformatted(&excerpt(report, Part::Held(decision)))),
        ("peaks", "Peaks", preformatted(&excerpt(report, Part::Peaks))),
        ("unchecked", "Not checked", cards.unchecked(&suspects(report))),
        ("timeline", "Timeline", timeline.markup()),
        ("flame", "Flame graph", flame.markup()),
        ("pools", "Pools", tables::pools(input)),
        ("devices", "Devices", tables::devices(input)),
        ("processes", "Processes", tables::processes(input)),
        ("notes", "Notes", notes.concat()),
    ];
    let sections = || sections.iter().filter(|(.., body)| !body.is_empty());
    let (status, sign) = match decision.status {
        Status::Passed => ("passed", "✓"),
        Status::Inconclusive => ("inconclusive", "?"),
        Status::Failed | Status::ProgramFailed => ("failed", "✕"),
    };
    let reasons = input.reasons();
    // Within a script element only `<` can begin markup, and in JSON it stands only in strings.
    let data = encode(&json!({ "timeline": timeline.data, "flame": flame.data }))?.replace('<', "\\u003c");
    let fill = |name: &str| match name {
        "status" => status.into(),
        "sign" => sign.into(),
        "headline" => Text(&input.headline()).to_string(),
        "leaked" => input.amount().unwrap_or_default(),
        "subject" => Text(&input.subject().unwrap_or_default()).to_string(),
        "reasons" => list(&reasons, input.limit(REASONS)),
        "links" => each(sections(), |(id, title, _)| format!("<a href=\"#{id}\">{title}</a>")),
        "sections" => each(sections(), |(id, title, body)| {
            format!("<section id=\"{id}\"><h2>{title}</h2>\n{body}</section>\n")
        }),
        "version" => env!("CARGO_PKG_VERSION").into(),
        "styles" => STYLES.concat(),
        "data" => data.clone(),
        "scripts" => SCRIPTS.concat(),
        _ => unreachable!("the page has no `{name}`"),
    };
    // In one pass, so that nothing that is filled in is searched for slots.
    for (index, piece) in PAGE.split("@@").enumerate() {
        out.write_all(if index % 2 == 0 { piece.into() } else { fill(piece) }.as_bytes())?;
    }
    Ok(())
}
