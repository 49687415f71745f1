//! Merges leaked groups into findings: by the user's line within a process, and across processes.
//!
//! What libraries do beneath that line makes no difference. A native line's callers do, since it
//! may be a wrapper that allocates for all of them. A line of the user's script stands alone.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::Memory;

use super::objects::LeakedObjects;
use super::traits::{Script, TraitTable};
use super::user_line::is_users_native;
use crate::report::{Finding, Location, Process, Verdict};
use crate::stacks::{FileId, Frame, Node, Party, Stacks};
use crate::total::Total;

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Object(Arc<str>),
    Blocks {
        verdict: Verdict,
        memory: Memory,
        api: Option<Arc<str>>,
        pool: Option<Arc<str>>,
    },
    /// Whatever other code allocated for the user's line.
    Beneath {
        growing: bool,
        view: bool,
    },
}

/// `objects` has the leaked objects of each process. Sets each leaked group's `finding`.
pub fn findings(
    processes: &mut [Process],
    objects: &[Vec<LeakedObjects>],
    stacks: &Stacks,
    traits: &TraitTable,
) -> Vec<Finding> {
    let mut lines = Lines::new(stacks, traits);
    let mut findings: Vec<Finding> = Vec::new();
    let mut indexes = HashMap::default();
    let mut add =
        |subject: Subject, location: Location, line: usize, process: usize, groups: &[usize], count: u64| {
            let object = if let Subject::Object(function) = &subject { Some(function.clone()) } else { None };
            let index = *indexes.entry((subject, line)).or_insert(findings.len());
            if index == findings.len() {
                let (verdict, total) = (Verdict::Growing, Total::default());
                findings.push(Finding { verdict, object, total, cost: 0, location, groups: Vec::new() });
            }
            let finding = &mut findings[index];
            finding.total += Total { bytes: 0, objects: count };
            for &index in groups {
                let group = &processes[process].groups[index];
                let bytes = if finding.object.is_some() { group.counted().bytes } else { group.total.bytes };
                finding.total += Total { bytes, objects: 0 };
                finding.cost = finding.cost.saturating_add(group.cost.unwrap_or(0));
                finding.verdict = finding.verdict.min(group.verdict);
                finding.groups.push((process, index));
            }
        };
    for (index, (process, objects)) in processes.iter().zip(objects).enumerate() {
        let mut alone: Vec<bool> = process.groups.iter().map(|group| group.verdict.is_leak()).collect();
        for LeakedObjects { object, count, groups } in objects.iter().filter(|each| !each.groups.is_empty()) {
            let line = lines.of(object.location).number;
            add(Subject::Object(object.function.clone()), object.location, line, index, groups, *count);
            groups.iter().for_each(|&group| alone[group] = false);
        }
        for (number, group) in process.groups.iter().enumerate().filter(|(number, _)| alone[*number]) {
            let (api, pool) = (group.api.clone(), group.pool.clone());
            let line = lines.of(group.location);
            let subject = match line.through_others {
                true => Subject::Beneath { growing: group.verdict == Verdict::Growing, view: group.view },
                false => Subject::Blocks { verdict: group.verdict, memory: group.memory, api, pool },
            };
            add(subject, group.location, line.number, index, &[number], group.total.objects);
        }
    }
    findings
        .sort_by_key(|finding| (Reverse(finding.weight()), Reverse(finding.total.objects), finding.verdict));
    for (index, finding) in findings.iter().enumerate() {
        for &(process, group) in &finding.groups {
            processes[process].groups[group].finding = Some(index);
        }
    }
    findings
}

#[derive(PartialEq, Eq, Hash)]
enum Step<'a> {
    Line(Option<&'a str>, &'a str, u32),
    Address(Option<FileId>, u64),
    /// By its file's build ID, since each machine of a job may have its own copy of that file.
    Built(&'a [u8], u64),
}

/// What a leak is filed under.
struct Line {
    number: usize,
    /// The line doesn't make the allocating call itself.
    through_others: bool,
}

/// Gives stacks that read the same one number. A compiler that unrolls a loop makes several
/// addresses of one line, and an interpreter has several ways to run one.
struct Lines<'a> {
    stacks: &'a Stacks,
    traits: &'a TraitTable,
    numbers: HashMap<Node, usize>,
    steps: HashMap<(usize, Step<'a>), usize>,
}

impl<'a> Lines<'a> {
    fn new(stacks: &'a Stacks, traits: &'a TraitTable) -> Self {
        Lines { stacks, traits, numbers: HashMap::default(), steps: HashMap::default() }
    }

    fn of(&mut self, location: Location) -> Line {
        self.of_user(location)
            .unwrap_or_else(|| Line { number: self.number(location.stack.node), through_others: false })
    }

    fn of_user(&mut self, Location { stack, hidden, user }: Location) -> Option<Line> {
        let (mut node, mut inner) = (stack.node, user?);
        let (caller, place, traits) = loop {
            let (caller, place) = self.stacks.split(node)?;
            let traits = self.traits.at(place.index());
            match inner.checked_sub(traits.len()) {
                Some(left) => (node, inner) = (caller, left),
                None => break (caller, place, &traits[traits.len() - 1 - inner]),
            }
        };
        let callers = match traits.script {
            Some(Script::User) => 0,
            None if !is_users_native(traits) => return None,
            _ => self.number(caller),
        };
        let number = self.extend(callers, self.stacks.frames_at(place).skip(inner));
        Some(Line { number, through_others: user? > hidden || traits.script.is_some() })
    }

    fn number(&mut self, mut node: Node) -> usize {
        let mut pending = Vec::new();
        while let Some((caller, place)) =
            self.stacks.split(node).filter(|_| !self.numbers.contains_key(&node))
        {
            pending.push((node, place));
            node = caller;
        }
        let mut number = self.numbers.get(&node).copied().unwrap_or(0);
        for (node, place) in pending.into_iter().rev() {
            if self.stacks.place(place).party != Party::Interpreter {
                number = self.extend(number, self.stacks.frames_at(place));
            }
            self.numbers.insert(node, number);
        }
        number
    }

    /// The number of `frames`, innermost first, beneath the stack with this number.
    fn extend(&mut self, number: usize, frames: impl DoubleEndedIterator<Item = Frame<'a>>) -> usize {
        frames.rev().fold(number, |number, frame| {
            let step = match (frame.source, frame.line) {
                (Some(source), Some(line)) => Step::Line(frame.function, source, line),
                (source, _) if frame.place.python => {
                    Step::Line(frame.function, source.unwrap_or_default(), 0)
                }
                _ => match frame.file.map(|file| &file.module.build_id[..]) {
                    None | Some([]) => Step::Address(frame.place.file, frame.place.address),
                    Some(build_id) => Step::Built(build_id, frame.place.address),
                },
            };
            let next = self.steps.len() + 1;
            *self.steps.entry((number, step)).or_insert(next)
        })
    }
}
