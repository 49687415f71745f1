//! What makes two parts of leaks the same one in different builds.
//!
//! A key has no address, line, folder or library version. Parts that share one are added up, so a
//! key that is too coarse makes a new leak show as a larger one, and doesn't hide it.

use gpuleak_format::Memory;

use crate::knowledge::plain_name;
use crate::report::{Group, Location, Verdict};
use crate::symbolize::stacks::{Frame, Stacks};

/// More functions would tell more callers apart, and break with more changes far from the leak.
const DEPTH: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub verdict: Verdict,
    pub memory: Memory,
    /// Only where the user's native code calls it. What a library calls for a line varies from run to run.
    pub api: Option<String>,
    /// The user's functions, innermost first. Code without a name has its module's, in brackets.
    pub stack: Vec<String>,
}

impl Key {
    pub fn of(group: &Group, stacks: &Stacks) -> Key {
        let Location { stack, hidden, user } = group.location;
        let through_others = |user: usize| {
            user > hidden || stacks.frames(stack.node).nth(user).is_some_and(|frame| frame.place.python)
        };
        let api = group.api.as_deref().filter(|_| !user.is_some_and(through_others)).map(String::from);
        Key { verdict: group.verdict, memory: group.memory, api, stack: functions(group.location, stacks) }
    }

    /// Whether any of its functions has a name.
    pub fn is_named(&self) -> bool {
        self.stack.iter().any(|function| !function.starts_with('['))
    }
}

/// What a finding with these keys is named by: the least, with the callers that the others have too.
/// Which of its parts is the largest can change from run to run.
pub fn common_key(keys: Vec<Key>) -> Option<Key> {
    let mut least = keys.iter().min()?.clone();
    for key in &keys {
        match least.stack.iter().zip(&key.stack).take_while(|(ours, theirs)| ours == theirs).count() {
            // A library's object can hold what another function allocated.
            0 => {}
            shared => least.stack.truncate(shared),
        }
    }
    Some(least)
}

/// A key's `stack`.
pub fn functions(location: Location, stacks: &Stacks) -> Vec<String> {
    let mut functions: Vec<String> = Vec::new();
    for frame in location.path(stacks) {
        if functions.len() == DEPTH || functions.last().is_some_and(|last| last == "main") {
            break;
        }
        functions.push(name(&frame));
        // Recursion of any depth reads the same.
        functions.dedup();
    }
    functions
}

fn name(frame: &Frame) -> String {
    match (frame.function, frame.file) {
        (function, _) if frame.place.python => {
            let file = frame.source.and_then(|path| path.rsplit('/').next());
            format!("{} ({})", function.unwrap_or("?"), file.unwrap_or("?"))
        }
        (Some(function), _) => plain_name(function),
        (None, Some(file)) if file.name.contains(".so") => {
            format!("[{}]", file.name.split(['.', '-']).next().unwrap_or_default())
        }
        (None, Some(_)) => "[program]".into(),
        (None, None) => "[generated code]".into(),
    }
}
