//! Ties the leaked parts of a library's object to the call that made it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Judge;
use super::verdict::{Waiver, waive};
use crate::facts::image::{Image, Referrer};
use crate::facts::owner::Ownership;
use crate::facts::owner::context::ObjectCall;
use crate::facts::owner::traits::Code;
use crate::facts::thresholds::SEARCHED_REFERRERS;
use crate::facts::trend::Growing;
use crate::knowledge::{Knowledge, plain_name};
use crate::report::{Group, Line, Location, Verdict};
use crate::symbolize::stacks::Stack;

/// Up to one in this many of an object's stacks may have run for only some of its instances.
const FIRST_CALL_PART: usize = 10;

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

impl Judge<'_> {
    /// The leaked groups that are parts of objects. `sources` has one source of each group.
    pub(super) fn parts(
        &self,
        groups: &[Group],
        sources: &[usize],
        image: &Image,
        ownerships: &[Ownership],
        growing: &Growing,
    ) -> Vec<Part> {
        let line = |group: usize| groups[group].location.frame(self.stacks).map(|frame| Line::of(&frame));
        let (mut parts, mut unheld, mut held_at) = (Vec::new(), Vec::new(), HashMap::default());
        for (index, group) in groups.iter().enumerate().filter(|(_, group)| group.verdict.is_leak()) {
            let (source, own) = (sources[index], self.object(group.location.stack));
            let root = ownerships[source].root.filter(|_| group.verdict == Verdict::Indirect);
            if let Some(object) =
                root.and_then(|root| self.object(image.sources[root].call.stack)).or(own.clone())
            {
                parts.push(Part { group: index, direct: own.as_ref() == Some(&object), object });
            } else if self.contexts.of(group.location.stack.node).owner != Some(Code::User) {
                match self.holding_object(source, group.verdict, image, growing) {
                    Some(object) => {
                        held_at.entry((line(index), group.verdict)).or_insert_with(|| object.clone());
                        parts.push(Part { group: index, direct: false, object });
                    }
                    None if image.variables.of.contains_key(&source) => {}
                    None => unheld.push(index),
                }
            }
        }
        // The scan tells of one pointer to each stack's blocks, which may be a stale one. What else
        // the library allocated for that line tells more.
        let by_line = |group: usize| {
            let object = held_at.get(&(line(group), groups[group].verdict))?.clone();
            Some(Part { group, direct: false, object })
        };
        if !held_at.is_empty() {
            parts.extend(unheld.into_iter().filter_map(by_line));
        }
        // Where only the library's own tables grow, the program has destroyed its objects.
        let is_table = |part: &Part| {
            groups[part.group].verdict == Verdict::Growing
                && growing.of_libraries.contains(&sources[part.group])
        };
        let leaked: HashSet<Object> =
            parts.iter().filter(|part| !is_table(part)).map(|part| part.object.clone()).collect();
        parts.retain(|part| leaked.contains(&part.object));
        parts
    }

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

    /// The nearest leaked object that leads to a library's blocks. A predictor takes its buffers when it
    /// first runs, but only the line that made it can give them back.
    fn holding_object(
        &self,
        source: usize,
        verdict: Verdict,
        image: &Image,
        growing: &Growing,
    ) -> Option<Object> {
        let object = |holder: usize| self.object(image.sources[holder].call.stack);
        let holder = |&source: &usize| image.sources[source].holder();
        let lost =
            || std::iter::successors(holder(&source), holder).take(SEARCHED_REFERRERS).find_map(object);
        let kept = || {
            let chain = image.referrers.chain(source, growing.sources.get(&source)?.trend.freed);
            chain.take(SEARCHED_REFERRERS).find_map(|referrer| match referrer {
                Referrer::Block(holder) if growing.sources.contains_key(&holder) => object(holder),
                _ => None,
            })
        };
        match verdict {
            Verdict::Indirect => lost(),
            // Stale pointers, as in Go's garbage, keep some of a line's forgotten objects and lose the others.
            Verdict::Growing => kept().or_else(lost),
            _ => None,
        }
    }
}

/// cuDNN loads modules to probe the GPU each time that a handle is made, and never unloads them.
/// Where such code is all that is left of an object, the program did destroy it, and can do no
/// more. Makes those groups `runtime`, and returns the other parts and a note for each function.
pub fn exempt_code_left_behind(
    parts: Vec<Part>,
    groups: &mut [Group],
    knowledge: &Knowledge,
) -> (Vec<Part>, Vec<String>) {
    let is_code = |part: &Part| {
        part.direct && groups[part.group].api.as_deref().is_some_and(|api| knowledge.code_apis.matches(api))
    };
    let leaked: HashSet<Object> =
        parts.iter().filter(|part| !is_code(part)).map(|part| part.object.clone()).collect();
    let (parts, code): (Vec<Part>, Vec<Part>) =
        parts.into_iter().partition(|part| leaked.contains(&part.object));
    let mut modules = BTreeMap::<Arc<str>, u64>::new();
    for part in code {
        waive(&mut groups[part.group], Waiver::LibraryState);
        *modules.entry(part.object.function).or_default() += groups[part.group].total.objects;
    }
    let note = |(function, count)| {
        format!(
            "{function} left {count} GPU modules loaded, which the program can't unload. Making fewer such objects avoids that."
        )
    };
    (parts, modules.into_iter().map(note).collect())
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
            waive(&mut groups[part.group], Waiver::LibraryState);
        }
        LeakedObjects { object, count, groups: each.iter().map(|part| part.group).collect() }
    };
    objects.into_iter().map(describe).collect()
}

/// Most of an object's stacks allocate once for each instance, so the commonest count is theirs.
/// The lost blocks alone can mislead: instances may point to each other.
fn count(groups: &[&Group]) -> u64 {
    let mut by_stack = HashMap::<_, u64>::default();
    for group in groups {
        *by_stack.entry((group.location, group.memory)).or_default() += group.total.objects;
    }
    let all = || by_stack.values().copied();
    let lost: u64 =
        groups.iter().filter(|group| group.verdict == Verdict::Lost).map(|group| group.total.objects).sum();
    // Parts that neither grow nor have a lost root show no more than that one object may have several of them.
    let grows = groups.iter().any(|group| group.verdict == Verdict::Growing);
    let possible = |&count: &u64| count > 1 && (count <= lost || grows);
    let support = |&count: &u64| {
        (
            all().filter(|other| other.is_multiple_of(count)).count(),
            all().filter(|&other| other == count).count(),
        )
    };
    let repeated = all().filter(possible).max_by_key(|count| (support(count), Reverse(*count)));
    let mut ascending: Vec<u64> = all().collect();
    ascending.sort_unstable();
    repeated.or(ascending.get(ascending.len() / FIRST_CALL_PART).copied()).unwrap_or(1)
}
