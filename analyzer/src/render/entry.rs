//! What a list of results has a line for: a leak, a call that went wrong, or another group.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::frames;
use super::text::{Line, Part, excerpt, excerpt_lines, largest_unknown, merged_failures};
use super::words::{amount, count, memories, printable, shorten};
use crate::gate::baseline::{Key, common_key, functions};
use crate::gate::{Allowance, Decision, Effect};
use crate::report::{Amount, Failure, Finding, Group, Location, Process, Report, failure_name, memory_name};
use crate::symbolize::stacks::Frame;
use crate::util::total::saturating_sum;

const NAME_LENGTH: usize = 80;

pub enum Topic<'r> {
    Leak(&'r Finding),
    Group(&'r Process, &'r Group),
    /// As one or more processes had it.
    Failure(Vec<(&'r Process, &'r Failure)>),
}

pub struct Entry<'r> {
    pub report: &'r Report,
    pub topic: Topic<'r>,
    pub effect: Effect,
}

/// Those that fail the check come first, so that a list that is cut short keeps them.
pub fn entries<'r>(report: &'r Report, decision: &Decision) -> Vec<Entry<'r>> {
    let entry = |topic, effect| Entry { report, topic, effect };
    let leaks = report.findings.iter().zip(&decision.leaks);
    let mut entries: Vec<_> = leaks.map(|(finding, &effect)| entry(Topic::Leak(finding), effect)).collect();

    let effect = decision.failure_effects(report);
    entries.extend(merged_failures(report).into_iter().map(|same| {
        let effect = effect(&same);
        entry(Topic::Failure(same), effect)
    }));

    let mut groups: Vec<_> = decision.other_groups(report).collect();
    groups.sort_by_key(|(_, group)| Reverse(group.weight()));
    entries.extend(
        groups.into_iter().map(|(process, group)| entry(Topic::Group(process, group), Effect::Fails)),
    );
    entries.sort_by_key(|entry| !entry.fails());
    entries
}

/// The largest stacks of processes that had no check for lost blocks.
pub fn suspects(report: &Report) -> Vec<Entry<'_>> {
    let effect = Effect::Allowed(Allowance::NotChecked);
    let entry = |(process, group)| Entry { report, topic: Topic::Group(process, group), effect };
    largest_unknown(report).into_iter().map(entry).collect()
}

impl<'r> Entry<'r> {
    pub fn fails(&self) -> bool {
        self.effect == Effect::Fails
    }

    /// A verdict, or a kind of failure.
    pub fn rule(&self) -> &'static str {
        match &self.topic {
            Topic::Leak(finding) => finding.verdict.name(),
            Topic::Group(_, group) => group.verdict.name(),
            Topic::Failure(same) => failure_name(same[0].1.kind),
        }
    }

    /// One that had it.
    pub fn process(&self) -> &'r Process {
        match &self.topic {
            Topic::Leak(finding) => &self.report.processes[finding.groups[0].0],
            Topic::Group(process, _) => process,
            Topic::Failure(same) => same[0].0,
        }
    }

    pub fn location(&self) -> Location {
        match &self.topic {
            Topic::Leak(finding) => finding.location,
            Topic::Group(_, group) => group.location,
            Topic::Failure(same) => same[0].1.location,
        }
    }

    /// For a free, where the block had been allocated.
    pub fn origin(&self) -> Option<Location> {
        let Topic::Failure(same) = &self.topic else { return None };
        let (_, largest) = same.iter().max_by_key(|(_, failure)| failure.bytes)?;
        Some(largest.origin.as_ref()?.1)
    }

    /// The frame to look at first.
    pub fn frame(&self) -> Option<Frame<'r>> {
        let location = self.location();
        self.report.stacks.frames(location.stack.node).nth(frames::focus(location))
    }

    fn groups(&self) -> Vec<&'r Group> {
        match self.topic {
            Topic::Leak(finding) => self.report.members(finding).map(|(_, group)| group).collect(),
            Topic::Group(_, group) => vec![group],
            Topic::Failure(_) => Vec::new(),
        }
    }

    /// Such as `host, device`.
    pub fn memory(&self) -> String {
        match &self.topic {
            Topic::Failure(same) => memories([same[0].1.memory]),
            _ => memories(self.groups().iter().map(|group| group.memory)),
        }
    }

    /// Such as `800 B in 10 objects`, `10 handles` or `2 calls`.
    pub fn amount(&self) -> String {
        let (sum, objects) = match &self.topic {
            Topic::Leak(finding) => (self.report.amount(finding), finding.total.objects),
            Topic::Group(_, group) => (Amount::of([*group]), group.total.objects),
            Topic::Failure(same) => {
                return count(saturating_sum(same.iter().map(|(_, each)| each.calls)), "call");
            }
        };
        match sum {
            Amount { bytes: 1.., handles: 0, .. } => {
                format!("{} in {}", amount(sum), count(objects, "object"))
            }
            _ if sum == Amount::default() => count(objects, "object"),
            _ => amount(sum),
        }
    }

    /// Such as `Engine::load engine.cc:235`.
    pub fn place(&self) -> String {
        self.frame().map_or_else(|| "(no frames)".into(), |frame| frames::brief(&frame))
    }

    /// In a parallel job, such as `rank 2` or `ranks 0-3`.
    pub fn ranks(&self) -> Option<String> {
        let ranks = match &self.topic {
            Topic::Leak(finding) => self.report.ranks_of(finding),
            Topic::Group(process, _) => process.rank().into_iter().collect(),
            Topic::Failure(same) => same.iter().filter_map(|(process, _)| process.rank()).collect(),
        };
        (!ranks.is_empty()).then(|| ranks.named())
    }

    /// Such as `lost: 800 B in 10 objects (host) at load engine.cc:235, in rank 2`.
    pub fn title(&self) -> String {
        let ranks = self.ranks().map_or_else(String::new, |ranks| format!(", in {ranks}"));
        format!("{}: {} ({}) at {}{ranks}", self.rule(), self.amount(), self.memory(), self.place())
    }

    fn part(&self) -> Part<'_> {
        match &self.topic {
            Topic::Leak(finding) => Part::Leak(finding),
            Topic::Group(process, group) => Part::Group(process, group),
            Topic::Failure(same) => Part::Failure(same),
        }
    }

    /// As the text report has it.
    pub fn text(&self) -> String {
        excerpt(self.report, self.part())
    }

    /// The lines of that text before, between and after its stacks.
    pub fn paragraphs(&self) -> Vec<Vec<Line>> {
        let lines = excerpt_lines(self.report, self.part());
        lines
            .split(|line| line.kind.is_in_stack())
            .filter(|run| !run.is_empty())
            .map(<[Line]>::to_vec)
            .collect()
    }

    /// What a baseline knows it by, such as `lost host from malloc in load < main`. It outlasts a rebuild.
    fn identity(&self) -> String {
        let stacks = &self.report.stacks;
        let (memory, api, stack) = match &self.topic {
            Topic::Failure(same) => {
                let failure = same[0].1;
                (
                    failure.memory,
                    failure.api.as_deref().map(String::from),
                    functions(failure.location, stacks),
                )
            }
            _ => match common_key(self.groups().into_iter().map(|group| Key::of(group, stacks)).collect()) {
                Some(key) => (key.memory, key.api, key.stack),
                None => return self.rule().into(),
            },
        };
        let mut text = format!("{} {}", self.rule(), memory_name(memory));
        text.extend(api.map(|api| format!(" from {}", shorten(&api, NAME_LENGTH))));
        if !stack.is_empty() {
            let names: Vec<_> = stack.iter().map(|name| shorten(name, NAME_LENGTH)).collect();
            text += &format!(" in {}", names.join(" < "));
        }
        printable(&text).into()
    }
}

/// A different name for each, without sizes, lines or addresses. Those that a baseline takes for
/// one are numbered in the order of their lines, which changes less than that of their sizes.
pub fn stable_names(entries: &[Entry]) -> Vec<String> {
    let mut names: Vec<String> = entries.iter().map(Entry::identity).collect();
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by_cached_key(|&index| {
        let Entry { report, .. } = entries[index];
        let location = entries[index].location();
        let frames = report.stacks.frames(location.stack.node).skip(frames::focus(location));
        frames.map(|frame| (frame.line, frame.place.address)).collect::<Vec<_>>()
    });
    let mut seen = HashMap::<String, usize>::default();
    for index in order {
        let number = seen.entry(names[index].clone()).and_modify(|number| *number += 1).or_insert(1);
        if *number > 1 {
            names[index] += &format!(" #{number}");
        }
    }
    names
}
