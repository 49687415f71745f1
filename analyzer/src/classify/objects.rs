//! Ties the leaked parts of a library's object to the call that made it.

use std::sync::Arc;

use foldhash::HashMap;

use super::Classifier;
use super::context::ObjectCall;
use crate::knowledge::plain_name;
use crate::report::{Group, Location, Verdict};
use crate::stacks::Stack;

/// Objects that one stack asked one function for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub function: Arc<str>,
    /// It starts at the caller of `function`.
    pub location: Location,
}

/// Leaked objects, with the indexes of their groups.
pub struct LeakedObjects {
    pub object: Object,
    pub count: u64,
    pub groups: Vec<usize>,
}

/// A leaked group's part in an object.
pub struct Part {
    pub group: usize,
    pub object: Object,
    /// Allocated while the object was made, and not merely pointed to by it.
    pub direct: bool,
}

impl Classifier<'_> {
    /// The object that was being made at the end of this stack.
    pub(super) fn object(&self, stack: Stack) -> Option<Object> {
        let ObjectCall { node, frame, library, .. } = self.contexts.of(stack.node).object?;
        let (caller, place) = self.stacks.split(node)?;
        let mut frames = self.stacks.frames_at(place);
        let hidden = frames.len().checked_sub(frame.into())?;
        let function = match library {
            Some(library) => format!("{} object", self.knowledge.objects[usize::from(library)].library),
            None => plain_name(frames.nth(hidden.checked_sub(1)?)?.function?),
        };
        let function = function.trim_end_matches("_v2").trim_end_matches("_INTERNAL").into();
        let (node, hidden) = if frame == 0 { (caller, 0) } else { (node, hidden) };
        Some(Object { function, location: self.location(Stack { node, cut: stack.cut }, hidden) })
    }
}

/// Counts each object's instances. What far fewer than all of them have is the library's own state
/// from its first call, and becomes `runtime`.
pub fn leaked_objects(parts: &[Part], groups: &mut [Group]) -> Vec<LeakedObjects> {
    let mut indexes = HashMap::default();
    let mut objects: Vec<Vec<&Part>> = Vec::new();
    for part in parts {
        let index = *indexes.entry(&part.object).or_insert_with(|| {
            objects.push(Vec::new());
            objects.len() - 1
        });
        objects[index].push(part);
    }
    let describe = |parts: Vec<&Part>| {
        let count = count(
            &parts.iter().filter(|part| part.direct).map(|part| &groups[part.group]).collect::<Vec<_>>(),
        );
        let object = parts[0].object.clone();
        let (once, each): (Vec<&Part>, Vec<&Part>) =
            parts.iter().partition(|part| part.direct && groups[part.group].total.objects == 1 && count > 2);
        for part in once {
            groups[part.group].verdict = Verdict::Runtime;
        }
        LeakedObjects { object, count, groups: each.iter().map(|part| part.group).collect() }
    };
    objects.into_iter().map(describe).collect()
}

/// Each instance has one lost block at its root, and a whole number of every other part.
fn count(groups: &[&Group]) -> u64 {
    let any_lost = groups.iter().any(|group| group.verdict == Verdict::Lost);
    let roots = || {
        groups
            .iter()
            .filter(|group| !any_lost || group.verdict == Verdict::Lost)
            .map(|group| group.total.objects)
    };
    let repeated = groups.iter().filter(|group| group.total.objects > 1).max_by_key(|group| group.weight());
    let divides =
        |count: &u64| *count > 1 && repeated.is_some_and(|group| group.total.objects.is_multiple_of(*count));
    // Parts without a lost root show no more than that one object may have several of them.
    let counted = if any_lost { roots().filter(divides).min() } else { None };
    counted.or(roots().min()).unwrap_or(1)
}
