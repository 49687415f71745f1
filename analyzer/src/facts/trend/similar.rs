//! The ways in which stacks are alike, so that a leak that is spread over them can be added up.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use crate::facts::owner::traits::{Code, Script, TraitTable};
use crate::facts::owner::user_line::is_users_native;
use crate::knowledge::Role;
use crate::symbolize::stacks::{Node, PlaceId, Stacks};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Similarity {
    /// The stacks differ only in how the interpreter ran the same lines.
    Path,
    /// They differ only in who called the user's line.
    Line,
    /// They end at one place, as do all that resize one container.
    Place,
}

pub struct StackKeys<'a> {
    pub stacks: &'a Stacks,
    pub traits: &'a TraitTable,
}

impl StackKeys<'_> {
    /// It is equal for stacks that are similar in this way.
    pub fn key(&self, node: Node, similarity: Similarity) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        let mut places = self.stacks.places(node);
        places.next().hash(&mut hasher);
        let first_is_users = self.stacks.places(node).take(1).any(|place| self.is_users(place));
        if similarity == Similarity::Path || similarity == Similarity::Line && !first_is_users {
            for place in places.filter(|&place| !self.is_interpreters(place)) {
                place.hash(&mut hasher);
                if similarity == Similarity::Line && self.is_users(place) {
                    break;
                }
            }
        }
        hasher.finish()
    }

    /// The innermost place of the user's.
    pub fn line(&self, node: Node) -> Option<PlaceId> {
        self.stacks.places(node).find(|&place| self.is_users(place))
    }

    fn is_users(&self, place: PlaceId) -> bool {
        let frames = self.traits.at(place.index());
        frames.iter().any(|frame| is_users_native(frame) || frame.script == Some(Script::User))
    }

    fn is_interpreters(&self, place: PlaceId) -> bool {
        let frame = &self.traits.at(place.index())[0];
        frame.in_interpreter || frame.script.is_none() && frame.code == Code::Known(Role::Interpreter)
    }
}
