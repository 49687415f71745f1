//! The lines of source round a finding, where this machine has the file.

use foldhash::HashMap;

use super::markup::{Text, each, hint};
use crate::render::source::Source;
use crate::render::words::shorten;

const CONTEXT: usize = 3;
const LINE_LENGTH: usize = 240;

#[derive(Default)]
pub struct Sources(HashMap<String, Option<Source>>);

impl Sources {
    /// `started` is when the process began, in nanoseconds since 1970.
    pub fn snippet(&mut self, path: &str, line: u32, started: u64) -> Option<String> {
        let source = self.0.entry(path.into()).or_insert_with(|| Source::read(path.as_ref())).as_ref()?;
        let line = line as usize;
        let first = line.saturating_sub(CONTEXT).max(1);
        let lines: Vec<_> = (first..=line + CONTEXT).zip(source.text.lines().skip(first - 1)).collect();
        lines.iter().find(|(number, _)| *number == line)?;
        let rows = each(lines, |(number, text)| {
            let (tag, text) = (if number == line { "mark" } else { "span" }, text.replace('\t', "    "));
            format!("<{tag} data-line=\"{number}\">{}</{tag}>\n", Text(&shorten(&text, LINE_LENGTH)))
        });
        let note = source
            .is_newer_than(started)
            .then(|| hint("This file is newer than the run, so its lines may have moved."));
        Some(format!("<div class=\"source\">{rows}</div>{}", note.unwrap_or_default()))
    }
}
