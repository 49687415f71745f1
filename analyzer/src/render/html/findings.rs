//! A card for each leak and failed call, with its source lines and its stack.

use super::markup::{Text, each, hint, more};
use super::source::Sources;
use crate::gate::Effect;
use crate::render::decision::reason;
use crate::render::entry::{Entry, Topic};
use crate::render::text::Line;
use crate::render::words::count;
use crate::render::{Input, frames};
use crate::report::Location;
use crate::symbolize::stacks::{Cut, Frame, Party};

const CARDS: usize = 500;
const LIST_BYTES: usize = 3 << 20;
const OPEN: usize = 3;
/// A shorter list needs no filter.
const FILTERED: usize = 6;
/// These innermost frames say what allocated, whoever's they are.
const INNERMOST: usize = 2;
/// Fewer frames in a row aren't worth a fold.
const SHORTEST_FOLD: usize = 3;
const UNFOLDED: usize = 24;

pub struct Cards<'a> {
    input: &'a Input<'a>,
    sources: Sources,
}

impl<'a> Cards<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        Cards { input, sources: Sources::default() }
    }

    pub fn list(&mut self, entries: &[Entry]) -> String {
        let (mut cards, mut shown) = (String::new(), 0);
        for entry in entries.iter().take(self.input.limit(CARDS)) {
            if cards.len() > self.input.limit(LIST_BYTES) {
                break;
            }
            cards += &self.card(entry, shown < if entries.len() > OPEN { 1 } else { OPEN });
            shown += 1;
        }
        let filter = if shown < FILTERED { "" } else { include_str!("assets/filter.html") };
        format!("{filter}{cards}{}", more(entries.len(), shown))
    }

    pub fn unchecked(&mut self, entries: &[Entry]) -> String {
        if entries.is_empty() {
            return String::new();
        }
        hint("The largest stacks of processes that had no check for lost blocks.") + &self.list(entries)
    }

    fn card(&mut self, entry: &Entry, open: bool) -> String {
        let class = if matches!(entry.topic, Topic::Failure(_)) { "failure" } else { entry.rule() };
        let allowed = match entry.effect {
            Effect::Fails => None,
            Effect::Allowed(why) => Some(reason(why).into()),
        };
        let tags =
            each(entry.ranks().into_iter().chain(allowed), |tag| format!("<span class=\"tag\">{tag}</span>"));
        let summary = format!(
            "<span class=\"badge {class}\">{}</span><b>{}</b><span class=\"kind\">{}</span><code>{}</code>{tags}",
            entry.rule(),
            entry.amount(),
            entry.memory(),
            Text(&entry.place()),
        );
        // The words of the text report. Those after a free's first stack introduce its second.
        let words: Vec<String> = entry.paragraphs().iter().map(|lines| paragraph(lines)).collect();
        let started = entry.process().header.started;
        let stack = self.stack(entry.location(), started);
        let body = match (&entry.topic, entry.origin(), &words[..]) {
            (_, Some(origin), [what, from, rest @ ..]) => {
                format!("{what}{stack}{from}{}{}", self.stack(origin, started), rest.concat())
            }
            (Topic::Failure(_), _, [what, rest @ ..]) => format!("{what}{stack}{}", rest.concat()),
            (.., [what, rest @ ..]) => format!("{}{what}{stack}", rest.concat()),
            (.., []) => stack,
        };
        let open = if open { " open" } else { "" };
        format!(
            "<details class=\"card finding\"{open}><summary>{summary}</summary><div>{body}</div></details>\n"
        )
    }

    fn stack(&mut self, location: Location, started: u64) -> String {
        let (stack, focus) = frames::shown(&self.input.report.stacks, location);
        let stack: Vec<(usize, Frame)> = stack.into_iter().enumerate().collect();
        let is_shown = |(index, frame): &(usize, Frame)| {
            *index < INNERMOST || *index == focus || frame.place.party == Party::Other
        };
        let (mut items, mut rows) = (String::new(), 0);
        let mut rest = &stack[..];
        while let Some(first) = rest.first() {
            let shown = is_shown(first);
            let too_many = rows >= UNFOLDED && first.0 > focus;
            let length = match (too_many, shown) {
                (true, _) => rest.len(),
                (_, true) => 1,
                (_, false) => rest.iter().take_while(|each| !is_shown(each)).count(),
            };
            let run;
            (run, rest) = rest.split_at(length);
            let markup = each(run, |(index, frame)| self.frame(frame, *index == focus, started));
            if run.len() < SHORTEST_FOLD {
                items += &markup;
                rows += run.len();
            } else {
                let title =
                    count(run.len() as u64, &format!("{} frame", if too_many { "more" } else { whose(run) }));
                items += &format!("<li><details><summary>{title}</summary><ol>{markup}</ol></details></li>");
                rows += 1;
            }
        }
        let end = match location.stack.cut {
            Some(Cut::TooDeep) => hint("Cut: the stack was deeper than the limit."),
            Some(Cut::Broken) => hint("Cut: the next frame could not be unwound."),
            None if stack.is_empty() => hint("No frames."),
            None => String::new(),
        };
        format!("<ol class=\"stack\">{items}</ol>{end}")
    }

    fn frame(&mut self, frame: &Frame, focused: bool, started: u64) -> String {
        let snippet = frame.source.zip(frame.line).filter(|_| focused);
        let snippet = snippet.and_then(|(path, line)| self.sources.snippet(path, line, started));
        format!(
            "<li{}>{} <small>{}</small>{}</li>",
            if focused { " class=\"focus\"" } else { "" },
            Text(&frames::function(frame)),
            Text(&frames::position(frame)),
            snippet.unwrap_or_default(),
        )
    }
}

fn whose(run: &[(usize, Frame)]) -> &'static str {
    if run.iter().all(|(_, frame)| frame.place.party == Party::Interpreter) {
        "interpreter"
    } else {
        "library"
    }
}

fn paragraph(lines: &[Line]) -> String {
    let is_bar = |character: &char| ('▁'..='█').contains(character);
    let line = |Line { text, .. }: &Line| {
        let characters: Vec<char> = text.strip_prefix("  ").unwrap_or(text).chars().collect();
        let run = |run: &[char]| match (is_bar(&run[0]), Text(&String::from_iter(run)).to_string()) {
            (true, bars) => format!("<span class=\"spark\" aria-hidden=\"true\">{bars}</span>"),
            (false, text) => text,
        };
        each(characters.chunk_by(|a, b| is_bar(a) == is_bar(b)), run) + "\n"
    };
    format!("<p class=\"words\">{}</p>", each(lines, line).trim_end())
}
