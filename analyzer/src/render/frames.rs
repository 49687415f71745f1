//! Short, printable names for frames.

use super::compact;
use super::words::{printable, shorten};
use crate::report::Location;
use crate::symbolize::stacks::{Frame, Node, Stacks};

const NAME_LENGTH: usize = 200;
const BRIEF_NAME_LENGTH: usize = 80;

/// The index of the frame to look at first.
pub fn focus(location: Location) -> usize {
    location.user.unwrap_or(0).max(location.hidden)
}

/// The frames worth showing, innermost first, and the index among them of the one to look at first.
pub fn shown(stacks: &Stacks, location: Location) -> (Vec<Frame<'_>>, usize) {
    let mut frames: Vec<Frame> = stacks.frames(location.stack.node).skip(location.hidden).collect();
    let focus = (focus(location) - location.hidden).min(frames.len().saturating_sub(1));
    // What calls `main` is the same in every program.
    let start = frames.iter().skip(focus + 1).position(starts_program);
    frames.truncate(start.map_or(usize::MAX, |start| focus + 1 + start));
    (frames, focus)
}

fn starts_program(frame: &Frame) -> bool {
    frame.function.is_some_and(|name| name.starts_with("__libc_start"))
}

/// The stack without the inner places that only implement its API.
pub fn caller(stacks: &Stacks, location: Location) -> Node {
    let (mut node, mut hidden) = (location.stack.node, location.hidden);
    while let Some((caller, place)) = stacks.split(node) {
        let Some(left) = hidden.checked_sub(stacks.frames_at(place).len()) else { break };
        (node, hidden) = (caller, left);
    }
    node
}

/// Code without a name has its module's, in brackets.
pub fn function(frame: &Frame) -> String {
    let name = compact::function(frame).unwrap_or_else(|| match frame.file {
        Some(file) => format!("[{}]", file.name).into(),
        None => "[generated code]".into(),
    });
    printable(&shorten(&name, NAME_LENGTH)).into()
}

/// Such as `/src/engine.cc:235` or, without a source file, `libengine.so+0x1a2b`.
pub fn position(frame: &Frame) -> String {
    let text = match (compact::source(frame), frame.line, frame.file) {
        (Some(source), Some(line), _) => format!("{source}:{line}"),
        (Some(source), None, _) => source.into(),
        (None, _, Some(file)) => format!("{}+{:#x}", file.name, frame.place.address),
        (None, _, None) => String::new(),
    };
    printable(&shorten(&text, NAME_LENGTH)).into()
}

/// The position without its folders.
pub fn short_position(frame: &Frame) -> String {
    position(frame).rsplit('/').next().unwrap_or_default().into()
}

/// Such as `Engine::load engine.cc:235`.
pub fn brief(frame: &Frame) -> String {
    format!("{} {}", shorten(&function(frame), BRIEF_NAME_LENGTH), short_position(frame)).trim_end().into()
}

/// What a flame graph calls it. A Python function's name says little without its line.
pub fn label(frame: &Frame) -> String {
    match frame.place.python && frame.source.is_some() {
        true => format!("{} ({})", function(frame), short_position(frame)),
        false => function(frame),
    }
}
