//! Merges leaked groups into findings: by source line within a process, and across processes.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::Memory;

use super::objects::LeakedObjects;
use crate::report::{Finding, Location, Process, Verdict};
use crate::stacks::{FileId, Node, Stacks};
use crate::total::Total;

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Object(Arc<str>),
    Blocks { verdict: Verdict, memory: Memory, api: Option<Arc<str>>, pool: Option<Arc<str>> },
}

/// `objects` has the leaked objects of each process. Sets each leaked group's `finding`.
pub fn findings(processes: &mut [Process], objects: &[Vec<LeakedObjects>], stacks: &Stacks) -> Vec<Finding> {
    let mut lines = Lines::new(stacks);
    let mut findings: Vec<Finding> = Vec::new();
    let mut indexes = HashMap::default();
    let mut add = |subject: Subject, location: Location, process: usize, groups: &[usize], count: u64| {
        let object = if let Subject::Object(function) = &subject { Some(function.clone()) } else { None };
        let index = *indexes.entry((subject, lines.number(location.stack.node))).or_insert(findings.len());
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
            add(Subject::Object(object.function.clone()), object.location, index, groups, *count);
            groups.iter().for_each(|&group| alone[group] = false);
        }
        for (number, group) in process.groups.iter().enumerate().filter(|(number, _)| alone[*number]) {
            let (api, pool) = (group.api.clone(), group.pool.clone());
            let subject = Subject::Blocks { verdict: group.verdict, memory: group.memory, api, pool };
            add(subject, group.location, index, &[number], group.total.objects);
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
}

/// Gives stacks that read the same one number. A compiler that unrolls a loop makes several
/// addresses of one line.
struct Lines<'a> {
    stacks: &'a Stacks,
    numbers: HashMap<Node, usize>,
    steps: HashMap<(usize, Step<'a>), usize>,
}

impl<'a> Lines<'a> {
    fn new(stacks: &'a Stacks) -> Self {
        Lines { stacks, numbers: HashMap::default(), steps: HashMap::default() }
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
            for frame in self.stacks.frames_at(place).rev() {
                let step = match (frame.source, frame.line) {
                    (Some(source), Some(line)) => Step::Line(frame.function, source, line),
                    _ => Step::Address(frame.place.file, frame.place.address),
                };
                let next = self.steps.len() + 1;
                number = *self.steps.entry((number, step)).or_insert(next);
            }
            self.numbers.insert(node, number);
        }
        number
    }
}
