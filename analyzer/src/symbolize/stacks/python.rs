//! Puts Python frames in their places among the native ones.

use super::{FileId, PlaceId, Stacks};
use crate::symbolize::Symbolizer;

/// One call of it runs an entry frame and those beneath. A tail-calling interpreter keeps this
/// function's frame too, and runs each instruction in a function beneath it.
pub const INTERPRETER_LOOP: &str = "_PyEval_EvalFrameDefault";

/// A frame of either stack.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// `None` for a call of the loop that has no Python frame to show.
    pub place: Option<PlaceId>,
    /// It is a native call of the interpreter's loop, or the outermost Python frame of one.
    pub joins: bool,
}

impl Stacks {
    pub(super) fn is_in_loop(&mut self, file: FileId, return_address: u64, symbolizer: &Symbolizer) -> bool {
        let find = || symbolizer.exported_function(&self.files[file.index()].module, INTERPRETER_LOOP);
        let parts = self.loops.entry(file).or_insert_with(find);
        parts.iter().any(|part| part.contains(&return_address.wrapping_sub(1)))
    }
}

/// Both stacks as one, innermost first. Calls are paired from that end, which no cut takes away.
/// Python frames that find no call of their own go with the outermost one or, without any, last.
pub fn interleave(native: &[Step], python: &[Step]) -> Vec<PlaceId> {
    let mut places = Vec::with_capacity(native.len() + python.len());
    let mut runs = python.split_inclusive(|step| step.joins);
    let mut calls = native.iter().filter(|step| step.joins).count();
    for step in native {
        if step.joins {
            calls -= 1;
            let own = runs.by_ref().take(if calls == 0 { usize::MAX } else { 1 });
            places.extend(own.flatten().filter_map(|step| step.place));
        }
        places.extend(step.place);
    }
    places.extend(runs.flatten().filter_map(|step| step.place));
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter a frame. Capitals join, and `_` is a call without a frame.
    fn mixed(native: &str, python: &str) -> String {
        let step = |letter: char| Step {
            place: (letter != '_').then_some(PlaceId(letter.into())),
            joins: !letter.is_lowercase(),
        };
        let [native, python] = [native, python].map(|text| text.chars().map(step).collect::<Vec<_>>());
        interleave(&native, &python).iter().filter_map(|place| char::from_u32(place.0)).collect()
    }

    #[test]
    fn each_run_comes_before_its_call() {
        assert_eq!(mixed("aLbLc", "xYZ"), "axYLbZLc");
        assert_eq!(mixed("aLbLc", "_Z"), "aLbZLc");
    }

    #[test]
    fn no_frame_is_dropped_when_the_counts_disagree() {
        assert_eq!(mixed("aLb", "XYz"), "aXYzLb");
        assert_eq!(mixed("aLbLc", "X"), "aXLbLc");
        assert_eq!(mixed("ab", "xY"), "abxY");
    }
}
