//! Prometheus's text format. No label has a pid, an address or a time, so a series outlasts a restart.

use std::collections::BTreeMap;
use std::io::{self, Write};

use gpuleak_format::Memory;

use super::Input;
use super::text::brief;
use super::words::{printable, shorten};
use crate::report::{Ended, Group, Process, Report, Verdict, failure_name, memory_name};

/// Each is a series that Prometheus has to keep.
const LEAKS: usize = 20;
const LABEL_LENGTH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Metric {
    name: &'static str,
    help: &'static str,
}

macro_rules! metrics {
    ($($constant:ident = $name:literal, $help:literal;)*) => {
        $(const $constant: Metric = Metric { name: concat!("gpuleak_", $name), help: $help };)*
    };
}

metrics! {
    PROCESSES = "processes", "The processes that the other figures add up.";
    STOPPED = "stopped_processes", "Those whose recording has stopped, so that their figures no longer change.";
    BYTES = "memory_bytes", "Outstanding memory as the program asked for it, and what handles take on a GPU.";
    OBJECTS = "memory_objects", "Outstanding blocks and handles.";
    LEAK_BYTES = "leak_bytes", "The memory of each of the largest leaks.";
    LEAK_OBJECTS = "leak_objects", "The blocks and handles of each of the largest leaks.";
    LEAK_RATE = "leak_growth_bytes_per_second", "How fast each of the largest growing leaks rises.";
    POOL_RESERVED = "pool_reserved_bytes", "What a pool has reserved.";
    POOL_USED = "pool_used_bytes", "What a pool has handed out, where its blocks are traced.";
    DEVICE_USED = "device_used_bytes", "What the processes use of a GPU, as nvidia-smi shows it.";
    RESIDENT = "resident_bytes", "Anonymous resident memory, without what a worker still shares with its parent.";
    COPIED = "copied_bytes", "The inherited pages that forked workers have copied.";
    FAILED = "failed_calls", "Calls that went wrong, and did not succeed on a second try.";
    RAN_OUT = "out_of_memory", "1 if a process ran out of memory and did not go on.";
}

/// Samples with the same labels are added up.
#[derive(Default)]
struct Samples(BTreeMap<Metric, BTreeMap<String, f64>>);

pub fn write(input: &Input, out: &mut dyn Write) -> io::Result<()> {
    let (report, mut samples) = (input.report, Samples::default());
    let is_current = current(report);
    for process in report.processes.iter().filter(|process| is_current(process)) {
        samples.process(process);
    }
    let leaks =
        report.findings.iter().filter(|finding| report.members(finding).any(|(each, _)| is_current(each)));
    let (growing, lost): (Vec<_>, Vec<_>) = leaks.partition(|finding| finding.verdict == Verdict::Growing);
    for finding in [growing, lost].iter().flat_map(|findings| findings.iter().take(input.limit(LEAKS))) {
        let place = brief(&report.stacks, finding.location);
        for (process, group) in report.members(finding).filter(|(process, _)| is_current(process)) {
            samples.leak(process, group, [("at", &place), ("verdict", finding.verdict.name())]);
        }
    }
    if let Some(main) = report.subject() {
        samples.add(RAN_OUT, main, &[], u8::from(input.decision.ran_out.is_some()).into());
    }
    for (Metric { name, help }, series) in samples.0 {
        writeln!(out, "# HELP {name} {help}\n# TYPE {name} gauge")?;
        series.iter().try_for_each(|(labels, value)| writeln!(out, "{name}{{{labels}}} {value}"))?;
    }
    Ok(())
}

/// A service's folder also has the traces of workers and runs that have ended, whose memory is gone.
/// One that runs in another pid namespace has no known end.
fn current(report: &Report) -> impl Fn(&Process) -> bool {
    let is_running = report.processes.iter().any(|process| process.ended == Ended::Running);
    let main = report.subject().map(|main| (main.run, main.ended));
    move |process| match main {
        _ if is_running => process.ended == Ended::Running,
        Some((run, _)) if process.run != run => false,
        Some((_, Ended::Unknown)) => process.ended == Ended::Unknown,
        _ => !process.was_replaced(),
    }
}

impl Samples {
    fn process(&mut self, process: &Process) {
        self.add(PROCESSES, process, &[], 1.0);
        self.add(STOPPED, process, &[], u8::from(process.header.stop != 0).into());
        // An alert needs the series to be there before the first leak.
        for verdict in [Verdict::Lost, Verdict::Indirect, Verdict::Growing] {
            self.add(
                BYTES,
                process,
                &[("memory", memory_name(Memory::Host)), ("verdict", verdict.name())],
                0.0,
            );
        }
        for group in &process.groups {
            let device = device(group);
            let labels = [
                ("device", device.as_str()),
                ("memory", memory_name(group.memory)),
                ("pool", group.pool.as_deref().unwrap_or_default()),
                ("verdict", group.verdict.name()),
            ];
            self.add(BYTES, process, &labels, group.weight() as f64);
            self.add(OBJECTS, process, &labels, group.total.objects as f64);
        }
        if !process.omitted.is_empty() {
            let labels = [("memory", memory_name(Memory::Host)), ("verdict", Verdict::Runtime.name())];
            self.add(BYTES, process, &labels, process.omitted.bytes as f64);
            self.add(OBJECTS, process, &labels, process.omitted.objects as f64);
        }
        for pool in &process.pools {
            let labels = [("memory", memory_name(pool.memory)), ("pool", &pool.name)];
            self.add(POOL_RESERVED, process, &labels, pool.reserved as f64);
            pool.in_use.into_iter().for_each(|bytes| self.add(POOL_USED, process, &labels, bytes as f64));
        }
        for device in process.devices.iter().filter(|device| device.source == gpuleak_format::Source::Nvml) {
            let labels = [("device", &*device.ordinal.to_string())];
            device.used.into_iter().for_each(|bytes| self.add(DEVICE_USED, process, &labels, bytes as f64));
        }
        if let Some(resident) = &process.resident {
            self.add(RESIDENT, process, &[], resident.own() as f64);
            self.add(COPIED, process, &[], resident.copied.unwrap_or(0) as f64);
        }
        for failure in &process.failures {
            let calls = failure.calls - failure.recovered;
            self.add(FAILED, process, &[("kind", failure_name(failure.kind))], calls as f64);
        }
    }

    fn leak(&mut self, process: &Process, group: &Group, [place, verdict]: [(&str, &str); 2]) {
        let device = device(group);
        let labels = [place, ("device", &device), ("memory", memory_name(group.memory)), verdict];
        self.add(LEAK_BYTES, process, &labels, group.weight() as f64);
        self.add(LEAK_OBJECTS, process, &labels, group.total.objects as f64);
        if let Some(trend) = &group.trend {
            self.add(LEAK_RATE, process, &labels, trend.bytes_per_second.round());
        }
    }

    /// To Prometheus an empty label is none.
    fn add(&mut self, metric: Metric, process: &Process, labels: &[(&str, &str)], value: f64) {
        let (program, rank) =
            (program(process), process.rank().map(|rank| rank.to_string()).unwrap_or_default());
        let all = [("program", program.as_str()), ("rank", &rank)].into_iter().chain(labels.iter().copied());
        let written: Vec<_> = all.filter(|(_, value)| !value.is_empty()).map(label).collect();
        *self.0.entry(metric).or_default().entry(written.join(",")).or_default() += value;
    }
}

fn device(group: &Group) -> String {
    group.device.map(|device| device.to_string()).unwrap_or_default()
}

/// Such as `python gunicorn`: without the folders, which change from one release to the next.
fn program(process: &Process) -> String {
    let words = process.outline.iter().map(|word| word.rsplit('/').next().unwrap_or_default());
    words.collect::<Vec<_>>().join(" ")
}

fn label((name, value): (&str, &str)) -> String {
    let value = printable(&shorten(value, LABEL_LENGTH)).replace('\\', r"\\").replace('"', "\\\"");
    format!("{name}=\"{value}\"")
}
