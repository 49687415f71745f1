//! Gives the verdict `suppressed` to the leaks that a rule matches, and to what only those point to.

use foldhash::HashMap;
use gpuleak_format::Memory;

use super::suppress::Matcher;
use super::verdict::{Waiver, waive};
use crate::facts::image::Source;
use crate::report::{Group, Verdict};
use crate::symbolize::stacks::Stack;

/// Where the chain of holders above an indirect block ends.
#[derive(Clone, Copy)]
enum Above {
    Rule(usize),
    Leak,
    /// The trace has one holder for each stack, and that can be the stack itself.
    Unknown,
}

pub fn suppress(groups: &mut [Group], sources: &[Source], matcher: &mut Matcher) {
    for group in groups.iter_mut().filter(|group| group.verdict.is_leak()) {
        group.suppression = matcher.rule_for(group);
    }
    let above = above_each(groups, sources);
    let lost = || groups.iter().filter(|group| group.verdict == Verdict::Lost).map(|group| group.suppression);
    // Every indirect block hangs from some lost one.
    let of_all_lost = if lost().all(|rule| rule.is_some()) { lost().next().flatten() } else { None };
    let mut inherited = HashMap::<_, Option<usize>>::default();
    for (source, above) in
        sources.iter().zip(above).filter(|(source, _)| !source.outstanding.indirect.is_empty())
    {
        let rule = match above {
            Above::Rule(rule) => Some(rule),
            Above::Leak => None,
            Above::Unknown => of_all_lost,
        };
        inherited.entry(key(source)).and_modify(|all| *all = all.and(rule)).or_insert(rule);
    }
    for group in groups {
        if group.verdict == Verdict::Indirect && group.suppression.is_none() {
            group.suppression = inherited.get(&(group.location.stack, group.memory)).copied().flatten();
        }
        if group.suppression.is_some() {
            waive(group, Waiver::Suppression);
        }
    }
}

fn key(source: &Source) -> (Stack, Memory) {
    (source.call.stack, source.call.memory)
}

fn above_each(groups: &[Group], sources: &[Source]) -> Vec<Above> {
    let mut ends = HashMap::default();
    for group in groups {
        let end = match (group.verdict, group.suppression) {
            (Verdict::Lost | Verdict::Indirect, Some(rule)) => Above::Rule(rule),
            (Verdict::Lost, None) => Above::Leak,
            _ => continue,
        };
        // Lost groups come first, and decide for their stack.
        ends.entry((group.location.stack, group.memory)).or_insert(end);
    }
    let mut above = vec![Above::Unknown; sources.len()];
    let mut visited = vec![false; sources.len()];
    let mut chain = Vec::new();
    for mut index in 0..sources.len() {
        let end = loop {
            if std::mem::replace(&mut visited[index], true) {
                break above[index];
            }
            chain.push(index);
            let Some(holder) = sources[index].holder() else { break Above::Unknown };
            match ends.get(&key(&sources[holder])) {
                Some(&end) => break end,
                None => index = holder,
            }
        };
        for index in chain.drain(..) {
            above[index] = end;
        }
    }
    above
}
