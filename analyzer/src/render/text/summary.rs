//! The top of the report, and the notes at its end.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use gpuleak_format::Memory;

use super::ranks::job_summary;
use super::{Kind, Page, merge_by, whose};
use crate::gate::{Decision, Outcome};
use crate::render::exhaustion;
use crate::render::words::{amount, count, real_cost, shorten, size};
use crate::report::{Failure, Report, Verdict, failure_name, memory_name};
use crate::util::total::{Total, saturating_sum};

const DOUBTS: usize = 4;
const NOTES: usize = 10;
const BRIEF_NOTES: usize = 3;

impl Page<'_> {
    pub(super) fn headline(&mut self, decision: &Decision) -> io::Result<()> {
        let report = self.report;
        let mut answer = match decision.outcome {
            Outcome::Clean => "no leaks".into(),
            Outcome::Inconclusive => "inconclusive".into(),
            Outcome::Leaks => {
                let overhead = saturating_sum(report.findings.iter().map(|finding| report.overhead(finding)));
                let taken = real_cost(report.leaked().weight(), overhead)
                    .map_or_else(String::new, |cost| format!(" taking {cost}"));
                format!("{}, {}{taken}", count(report.findings.len() as u64, "leak"), amount(report.leaked()))
            }
        };
        if decision.ran_out.is_some() {
            answer += ", out of memory";
        }
        let main = report.subject();
        let subject = main.map_or_else(String::new, |main| {
            let command = main.command.join(" ");
            if let Some(job) = main.job {
                return format!(": {} ({})", shorten(&command, 60), job_summary(report, &report.jobs[job]));
            }
            let others = match report.processes.len() as u64 - 1 {
                0 => String::new(),
                others => format!(" and {}", count(others, "other process")),
            };
            format!(": {} (pid {}){others}", shorten(&command, 60), main.header.pid)
        });
        let held = match main {
            Some(_) if report.findings.is_empty() => format!("; {} still held", size(report.held())),
            _ => String::new(),
        };
        let kind = match decision.outcome {
            Outcome::Clean if decision.ran_out.is_none() => Kind::Good,
            Outcome::Inconclusive => Kind::Doubtful,
            _ => Kind::Bad,
        };
        self.put(kind, format!("gpuleak: {answer}{subject}{held}"))?;
        for line in exhaustion::lines(report, decision) {
            self.line(format!("  {line}"))?;
        }

        let runs: BTreeSet<u64> = report.processes.iter().map(|process| process.run).collect();
        if let Some(main) = main.filter(|_| runs.len() > 1) {
            self.line(format!(
                "  These are {} runs together. --run {:016x} picks the latest.",
                runs.len(),
                main.run
            ))?;
        }
        let shown = self.limit(DOUBTS);
        for doubt in decision.all_doubts.iter().take(shown) {
            self.line(format!("  {doubt}"))?;
        }
        self.more(decision.all_doubts.len(), shown, "reason")?;
        self.outliers()?;

        let failures = merge_by(report.processes.iter().flat_map(|process| &process.failures), |failure| {
            (failure.kind, failure.recovered == failure.calls)
        });
        let describe = |same: &Vec<&Failure>| {
            let recovered = if same[0].recovered == same[0].calls { " (recovered)" } else { "" };
            format!(
                "{} {}{recovered}",
                saturating_sum(same.iter().map(|each| each.calls)),
                failure_name(same[0].kind)
            )
        };
        if !failures.is_empty() {
            let kinds: Vec<_> = failures.iter().map(describe).collect();
            self.line(format!("  Calls that went wrong, shown below: {}.", kinds.join(", ")))?;
        }
        Ok(())
    }

    pub(super) fn summary_table(&mut self) -> io::Result<()> {
        if self.report.processes.is_empty() {
            return Ok(());
        }
        self.line("")?;
        self.table(&summary_rows(self.report))
    }

    pub(super) fn notes(&mut self) -> io::Result<()> {
        let report = self.report;
        let judged = report.processes.iter().filter(|process| process.launching.is_none());
        let all = judged.flat_map(|process| process.notes.iter().map(move |note| (process, note)));
        let mut notes: Vec<String> = merge_by(all, |(_, note)| *note)
            .iter()
            .map(|same| match whose(report, same.iter().map(|(process, _)| *process)) {
                Some(processes) => format!("{processes}: {}", same[0].1),
                None => same[0].1.clone(),
            })
            .collect();
        notes.extend(report.symbol_problems.iter().cloned());
        if notes.is_empty() {
            return Ok(());
        }
        self.heading("Notes:")?;
        let shown = self.limits(NOTES, BRIEF_NOTES);
        for note in notes.iter().take(shown) {
            self.line(format!("  {note}"))?;
        }
        self.more(notes.len(), shown, "note")
    }
}

/// Verdict by kind of memory. The first row and the first column name them.
pub fn summary_rows(report: &Report) -> Vec<Vec<String>> {
    let mut cells = BTreeMap::<(Verdict, Memory), (Total, u64)>::new();
    for (_, group) in report.groups() {
        let (total, cost) = cells.entry((group.verdict, group.memory)).or_default();
        *total += group.counted();
        *cost = cost.saturating_add(group.cost.unwrap_or(0));
    }
    for process in report.processes.iter().filter(|process| !process.omitted.is_empty()) {
        cells.entry((Verdict::Runtime, Memory::Host)).or_default().0 += process.omitted;
    }
    let checked = report.processes.iter().any(|process| process.checked || process.checked_at.is_some());
    let first = if checked { Verdict::Lost } else { Verdict::Unknown };
    let verdicts: BTreeSet<Verdict> = cells.keys().map(|(verdict, _)| *verdict).chain([first]).collect();
    let kinds: BTreeSet<Memory> = cells.keys().map(|(_, memory)| *memory).chain([Memory::Host]).collect();
    let cell = |verdict: Verdict, memory: Memory| match cells.get(&(verdict, memory)) {
        None => "-".into(),
        Some((total, 0)) if memory == Memory::Handle => total.objects.to_string(),
        Some((total, cost)) if memory == Memory::Handle => format!("{} ({})", total.objects, size(*cost)),
        Some((total, _)) => format!("{} in {}", size(total.bytes), total.objects),
    };
    let mut rows =
        vec![[String::new()].into_iter().chain(kinds.iter().map(|&kind| memory_name(kind).into())).collect()];
    for verdict in verdicts {
        rows.push(
            [verdict.name().into()]
                .into_iter()
                .chain(kinds.iter().map(|&kind| cell(verdict, kind)))
                .collect(),
        );
    }
    rows
}
