//! The frame of a stack that a reader should look at first.

use super::traits::{Code, Script, TraitTable, Traits};
use crate::knowledge::Role;
use crate::symbolize::stacks::{Node, Party, Stacks};

/// Its index among the frames, of which the first `hidden` are passed over.
pub fn find(stacks: &Stacks, table: &TraitTable, node: Node, hidden: usize) -> Option<usize> {
    let frames = || stacks.places(node).flat_map(|place| table.at(place.index()).iter().rev()).enumerate();
    let frames = || frames().skip(hidden);
    // Above a script's frames, native code only started the interpreter or passed a call on.
    let native = |wanted: fn(&Traits) -> bool| {
        frames().take_while(|(_, frame)| !frame.evaluates).find(|(_, frame)| wanted(frame))
    };
    let script = |whose| frames().find(|(_, frame)| frame.script == Some(whose));
    let found = native(is_users_native)
        .or_else(|| [Script::User, Script::Unfiled, Script::Library].into_iter().find_map(script))
        .or_else(|| native(|frame| frame.code != Code::Known(Role::Helper)));
    found.map(|(index, _)| index)
}

pub fn is_users_native(frame: &Traits) -> bool {
    frame.code == Code::User && !frame.bridge
}

/// Whose the place with these frames is.
pub fn party(frames: &[Traits]) -> Party {
    let is_library = |frame: &Traits| match (frame.script, frame.code) {
        (Some(script), _) => script == Script::Library,
        (None, Code::Installed | Code::Known(Role::Framework | Role::Service | Role::Binding)) => true,
        (None, _) => frame.bridge || frame.folded,
    };
    match frames {
        _ if frames.iter().any(is_users_native) => Party::Other,
        [outermost, ..] if outermost.in_interpreter => Party::Interpreter,
        _ if frames.iter().any(is_library) => Party::Library,
        _ => Party::Other,
    }
}
