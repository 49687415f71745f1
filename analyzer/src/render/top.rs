//! One screen of `gpuleak top`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gpuleak_format::Memory;

use super::text::table_lines;
use super::words::{count, duration, printable, shorten, size};
use crate::live::watch::{Line, ProcessState, Rate, Reserve, Snapshot};
use crate::report::{memory_name, whose};
use crate::util::total::{Total, saturating_sum};

const POOLS: usize = 4;
const TROUBLES: usize = 2;
/// Where there is no height to keep to.
const RISING: usize = 10;
/// The pools give way to this many.
const FEWEST_RISING: usize = 3;
const LABEL_LENGTH: usize = 36;

pub struct View<'a> {
    pub processes: &'a [Snapshot],
    /// What could not be read, a sentence each.
    pub problems: &'a [String],
    pub seconds: f64,
    pub width: Option<usize>,
    pub height: Option<usize>,
    pub bold: bool,
}

impl View<'_> {
    /// They fit the width and the height, and have no control character but for bold type.
    pub fn lines(&self) -> Vec<String> {
        let running = self.processes.iter().filter(|process| process.state.goes_on()).count();
        let running = if running == 0 { "no process".into() } else { count(running as u64, "process") };
        let mut headline =
            vec![format!("gpuleak top: {running} running, watched for {}", duration(self.seconds))];
        let troubles = self
            .processes
            .iter()
            .filter_map(|each| Some(format!("{}: {}", each.label, each.trouble.as_ref()?)));
        headline.extend(
            self.problems.iter().cloned().chain(troubles).take(TROUBLES).map(|each| format!("  {each}")),
        );

        let mut parts =
            vec![headline, self.totals(self.height.map_or(usize::MAX, |height| (height / 3).max(2)))];
        let mut used = parts.iter().map(|part| part.len() + 1).sum::<usize>() + 1;
        let pools = self.pools();
        if pools.len() > 1 && self.height.is_none_or(|height| used + pools.len() + FEWEST_RISING < height) {
            used += pools.len() + 1;
            parts.push(pools);
        }
        parts.push(self.rising(self.height.map_or(RISING, |height| height.saturating_sub(used).max(1))));
        parts.iter_mut().for_each(|part| {
            // A terminal erases the last column of a full line along with what follows it.
            let width = self.width.map_or(usize::MAX, |width| width.saturating_sub(1));
            part.iter_mut().for_each(|line| *line = printable(line.trim_end()).chars().take(width).collect());
            let style = if self.bold { anstyle::Style::new().bold() } else { anstyle::Style::new() };
            part[0] = format!("{style}{}{style:#}", part[0]);
        });
        let mut lines = parts.join(&String::new());
        lines.truncate(self.height.unwrap_or(usize::MAX));
        lines
    }

    /// Where they don't all fit, those that grow fastest or hold most.
    fn totals(&self, room: usize) -> Vec<String> {
        let mut shown: Vec<&Snapshot> = self.processes.iter().collect();
        if shown.len() > room {
            let held = |process: &Snapshot| saturating_sum(process.totals.values().map(|total| total.bytes));
            shown.sort_by_key(|process| Reverse((growth(process) as u64, held(process))));
            shown.truncate(room - 1);
        }
        shown.sort_by_key(|process| process.rank.unwrap_or(u32::MAX));
        let kinds: BTreeSet<Memory> =
            shown.iter().flat_map(|each| each.totals.keys().copied()).chain([Memory::Host]).collect();
        let mut columns: Vec<(&str, Vec<Option<String>>)> = Vec::new();
        let mut add = |name, cell: &dyn Fn(&Snapshot) -> Option<String>| {
            columns.push((name, shown.iter().map(|process| cell(process)).collect()));
        };
        add("process", &|process| Some(shorten(&printable(&process.label), LABEL_LENGTH).into()));
        add("state", &|process| state_name(process.state).map(String::from));
        add("rising", &|process| Some(growth(process)).filter(|&bytes| bytes > 0.0).map(per_second));
        for kind in kinds {
            add(memory_name(kind), &|process| process.totals.get(&kind).map(|&total| amount(kind, total)));
        }
        add("on card", &|process| process.on_cards.map(size));
        add("resident", &|process| process.resident.map(size));
        add("copied", &|process| process.copied.map(size));
        columns.retain(|(name, cells)| *name == "rising" || cells.iter().any(Option::is_some));
        let mut rows = vec![columns.iter().map(|(name, _)| name.to_string()).collect()];
        for index in 0..shown.len() {
            rows.push(columns.iter().map(|(_, cells)| cells[index].clone().unwrap_or("-".into())).collect());
        }
        let mut lines = table_lines(&rows);
        // Whole columns go, since half a figure would mislead.
        while rows[0].len() > 2 && self.width.is_some_and(|width| lines[0].chars().count() >= width) {
            rows.iter_mut().for_each(|row: &mut Vec<String>| drop(row.pop()));
            lines = table_lines(&rows);
        }
        let left = self.processes.len() - shown.len();
        lines.extend((left > 0).then(|| format!("  ... and {}", count(left as u64, "more process"))));
        lines
    }

    fn pools(&self) -> Vec<String> {
        let mut pools = BTreeMap::<_, Reserve>::new();
        for (key, own) in self.processes.iter().flat_map(|process| &process.pools) {
            let sum = pools.entry(key).or_default();
            sum.reserved = sum.reserved.saturating_add(own.reserved);
            sum.in_use = [sum.in_use, own.in_use].into_iter().flatten().reduce(u64::saturating_add);
        }
        let mut pools: Vec<_> = pools.into_iter().collect();
        pools.sort_by_key(|(_, reserve)| Reverse(reserve.reserved));
        let mut rows = vec![["pool", "memory", "reserved", "in use"].map(String::from).to_vec()];
        for ((name, memory), Reserve { reserved, in_use }) in
            pools.into_iter().take(self.height.map_or(usize::MAX, |_| POOLS))
        {
            let name = shorten(&printable(name), LABEL_LENGTH).into();
            rows.push(vec![
                name,
                memory_name(*memory).into(),
                size(reserved),
                in_use.map_or("unknown".into(), size),
            ]);
        }
        table_lines(&rows)
    }

    fn rising(&self, room: usize) -> Vec<String> {
        let mut lines = BTreeMap::<&Line, (Total, Rate, Vec<&Snapshot>)>::new();
        for process in self.processes {
            for (line, &(total, rate)) in &process.rising {
                let sum = lines.entry(line).or_default();
                sum.0 += total;
                sum.1 += rate;
                sum.2.push(process);
            }
        }
        if lines.is_empty() {
            return vec!["  No line's memory is rising.".into()];
        }
        let mut lines: Vec<_> = lines.into_iter().collect();
        // A stream or a module takes far more of the card than this, and an event less.
        const HANDLE_BYTES: f64 = 65536.0;
        lines.sort_by_key(|(line, (_, rate, _))| {
            Reverse(
                if line.memory == Memory::Handle { rate.objects * HANDLE_BYTES } else { rate.bytes } as u64
            )
        });
        let row = |rate: &str, now: &str, memory: &str, place: &str| {
            format!("  {rate:>12}  {now:>10}  {memory:7}  {place}")
        };
        let rows = lines.iter().take(room).map(|(line, (total, rate, processes))| {
            let rate = match line.memory {
                Memory::Handle => format!("+{:.1}/s", rate.objects),
                _ => per_second(rate.bytes),
            };
            let mut place = line.place.to_string();
            place.extend(line.reserve_of.iter().map(|pool| format!(", refilling {pool}")));
            let owners: Vec<_> =
                processes.iter().map(|process| (process.rank, process.label.clone())).collect();
            place.extend(
                whose(&owners).filter(|_| self.processes.len() > 1).map(|whose| format!(", in {whose}")),
            );
            row(&rate, &amount(line.memory, *total), memory_name(line.memory), &place)
        });
        [row("rising", "now", "memory", "at")].into_iter().chain(rows).collect()
    }
}

fn growth(process: &Snapshot) -> f64 {
    process.rising.values().map(|(_, rate)| rate.bytes).sum()
}

fn per_second(bytes: f64) -> String {
    format!("+{}/s", size(bytes.ceil() as u64))
}

fn amount(memory: Memory, total: Total) -> String {
    if memory == Memory::Handle { total.objects.to_string() } else { size(total.bytes) }
}

fn state_name(state: ProcessState) -> Option<&'static str> {
    match state {
        ProcessState::Running | ProcessState::Replaced => None,
        ProcessState::Elsewhere => Some("elsewhere"),
        ProcessState::Silent => Some("silent"),
        ProcessState::Exited => Some("exited"),
        ProcessState::Killed => Some("killed"),
    }
}
