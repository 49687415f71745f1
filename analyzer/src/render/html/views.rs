//! What the flame graph and its table can show: the groups at the end, and those of each peak.

use std::collections::BTreeMap;

use gpuleak_format::Memory;
use serde_json::{Value, json};

use crate::render::words::printable;
use crate::render::{frames, held, peaks};
use crate::report::{Group, Process, Report, Verdict, memory_name};
use crate::symbolize::stacks::Node;
use crate::util::total::Total;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    End(Verdict, Memory),
    /// By its place among the highest.
    Peak(usize),
}

impl Category {
    pub fn is_leak(self) -> bool {
        matches!(self, Category::End(verdict, _) if verdict.is_leak())
    }
}

/// All that is in one category.
pub struct View<'r> {
    pub category: Category,
    /// Its kind of memory, or what it is the peak of.
    name: String,
    pub members: Vec<(&'r Process, &'r Group)>,
    pub without_stack: Vec<(String, Total)>,
}

/// In the order of their categories.
pub fn views(report: &Report) -> Vec<View<'_>> {
    let mut ends = BTreeMap::<_, Vec<_>>::new();
    report.groups().for_each(|each| ends.entry((each.1.verdict, each.1.memory)).or_default().push(each));
    let ends = ends.into_iter().map(|((verdict, memory), members)| View {
        category: Category::End(verdict, memory),
        name: memory_name(memory).into(),
        members,
        without_stack: Vec::new(),
    });
    let at_peaks = peaks::highest(report).into_iter().enumerate().map(|(index, (process, peak))| View {
        category: Category::Peak(index),
        name: match report.processes.len() {
            1 => peaks::name(&peak.scope),
            _ => format!("{}, in {}", peaks::name(&peak.scope), printable(&process.label())),
        },
        members: peaks::members(process, peak).collect(),
        without_stack: peaks::without_stack(peak).collect(),
    });
    ends.chain(at_peaks).collect()
}

/// The stacks that need their lines for the table.
pub fn stacks(report: &Report) -> Vec<Node> {
    views(report).iter().flat_map(|view| held::stacks(report, view.members.iter().copied())).collect()
}

impl View<'_> {
    /// `lines` has the name, the bytes and the objects of each of its largest lines.
    pub fn data(&self, report: &Report) -> Value {
        let holdings = held::holdings(report, self.members.iter().copied());
        let lines = holdings.iter().filter_map(|holding| {
            let total: Total = holding.members.iter().map(|(_, group)| group.total).sum();
            let name = frames::brief(&holding.location.frame(&report.stacks)?);
            Some(json!([name, holding.amount.weight(), total.objects]))
        });
        let others = self.without_stack.iter().map(|(name, total)| json!([name, total.bytes, total.objects]));
        let verdict = match self.category {
            Category::End(verdict, _) => verdict.name(),
            Category::Peak(_) => "peak",
        };
        json!({
            "verdict": verdict,
            "memory": self.name,
            "leak": self.category.is_leak(),
            "lines": lines.chain(others).collect::<Vec<_>>(),
        })
    }
}
