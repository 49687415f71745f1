//! `gpuleak judge-calls`, the other half of the pytest fixture. It is no interface for users.
//!
//! It writes how many calls to make next, on a line. The caller makes them, and answers with the
//! nanoseconds that they took and the number of objects in Python's own allocator. After a 0 comes
//! the report, and the exit status is that of `check`.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use super::check::INCONCLUSIVE;
use super::output::{complain, to_stdout};
use crate::analysis::{Settings, analyze_trace};
use crate::facts::growth::{Hints, Rule, Step, Timeline};
use crate::facts::thresholds::Thresholds;
use crate::gate::{Decision, Filter, Policy, Status};
use crate::live::Running;
use crate::read::{History, Window, read_header, read_trace};
use crate::render::{Format, Style, headline};
use crate::report::Verdict;
use gpuleak_format::Point;

const LEAKS: u8 = 1;
/// Each stage has so many readings, which is what the rule for growth needs.
const ROUNDS: u64 = 16;
const FEWEST_CALLS: u64 = 128;
/// While memory still rises, the calls are doubled until one of these is reached. A cache gets the
/// chance to fill, and a small leak to add up.
const MOST_CALLS: u64 = 8192;
/// Small objects are sampled, so a slow rise of theirs has gaps that look level. Where nothing else
/// shows the leak it gets more calls, until the later half has gained some 30 samples of the smallest.
const MOST_SAMPLED_CALLS: u64 = 8 * MOST_CALLS;
const WELL_SAMPLED_OBJECTS: u64 = 16_000;
const MOST_TIME: Duration = Duration::from_secs(10);
const MOST_LATE_BYTES: u64 = 256 << 20;
/// As for the tiny blocks of several stacks together.
const SMALL_OBJECTS: u64 = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    pid: i32,
    #[arg(long)]
    calls: Option<u64>,
    #[command(flatten)]
    settings: super::settings::Options,
}

pub fn judge_calls(arguments: Arguments) -> u8 {
    judge(&arguments).unwrap_or_else(complain)
}

fn judge(arguments: &Arguments) -> Result<u8, Box<dyn Error>> {
    let (settings, policy) = arguments.settings.load_with_policy()?;
    let process =
        Running::find(arguments.pid).map_err(|error| format!("process {}: {error}", arguments.pid))?;
    let path = process.path.clone();
    let window = Window::begin(File::open(&path)?, &read_header(&path)?)?;
    let mut caller = Caller { window, calls: 0, spent: Duration::ZERO, objects: Vec::new() };
    match arguments.calls {
        Some(calls) => caller.go_on_to(calls, 2 * ROUNDS)?,
        None => caller.go_on_until_level()?,
    }
    let Caller { mut window, calls, spent, objects } = caller;
    process.ask("leak check", true).map_err(|error| format!("process {}: {error}", arguments.pid))?;
    let mut trace = read_trace(&path)?;

    // Time is no evidence here: the calls are the loop, however quick they are.
    let thresholds = Thresholds {
        warmup: Some(Duration::ZERO),
        bytes: settings.thresholds.bytes.or(Some(Thresholds::BYTES)),
        blocks: Some(settings.thresholds.blocks.unwrap_or(Thresholds::BLOCKS).min(calls / 2).max(8)),
        all_loop: true,
    };
    let small_objects = growth_of(&objects, thresholds);
    match small_objects {
        Some(_) => window.even_out_small_objects(),
        None => window.forget_small_objects(),
    }
    window.narrow(&mut trace, (spent.as_nanos() as u64 / calls.max(1)).max(1000));
    let settings = Settings { thresholds, every_group: policy.covers(Verdict::Runtime), ..settings };
    let symbolizer = settings.symbolizer();
    let mut report = analyze_trace(path, &trace, &symbolizer, &settings);
    let style = Style::new(Format::Text, false);
    let policy = Policy { filter: Filter::default(), ..policy };
    let decision = Decision::new(&report, &policy, None, None);
    style.prepare(&mut report, &decision, &symbolizer);
    // The count has no stack, so it tells only if no leak that has one, allowed or not, explains them.
    let explained = report.groups().any(|(_, group)| group.verdict.is_leak() || group.suppression.is_some());
    let fails =
        policy.fail_on.is_empty() || policy.fail_on.iter().any(|each| each.covers_verdict(Verdict::Growing));
    if let Some(gain) = small_objects.filter(|_| fails && !explained) {
        let advice = "Too few were sampled to tell their line; more calls would show it.";
        to_stdout(|out| writeln!(out, "0\n{gain} small Python objects built up in {calls} calls. {advice}"))?;
        return Ok(LEAKS);
    }
    let (status, why) = match decision.status {
        Status::Failed => (LEAKS, headline(&decision, &report)),
        _ if !decision.doubts.is_empty() => (INCONCLUSIVE, "inconclusive".into()),
        _ => (0, "passed".into()),
    };
    to_stdout(|out| {
        writeln!(out, "0\n{why} in {calls} calls\n")?;
        style.write(&report, &decision, out)
    })?;
    Ok(status)
}

/// What a count of objects gained, if it grows.
fn growth_of(counts: &[Step], thresholds: Thresholds) -> Option<u64> {
    let (first, calls) = (counts.first()?.value, counts.last()?.time);
    let gains = counts.iter().map(|step| Point {
        time: step.time * 1000,
        bytes: 0,
        objects: step.value.saturating_sub(first),
        low: 0,
    });
    let timeline = Timeline { end: calls * 1000, ..Timeline::default() };
    let rise = Rule { thresholds, timeline: &timeline }.rise(&History::new(gains), Hints::default())?;
    Some(rise.gain.objects).filter(|&gain| gain >= SMALL_OBJECTS.min(calls / 2))
}

/// The process that makes the calls.
struct Caller {
    window: Window,
    calls: u64,
    spent: Duration,
    /// By the number of calls. The shim records only a sample of these.
    objects: Vec<Step>,
}

impl Caller {
    fn go_on_until_level(&mut self) -> Result<(), Box<dyn Error>> {
        self.go_on_to(FEWEST_CALLS, ROUNDS)?;
        while self.calls < MOST_SAMPLED_CALLS && self.spent < MOST_TIME {
            let late = self.window.late_gain();
            let objects_at =
                |calls| self.objects.iter().rfind(|step| step.time <= calls).map_or(0, |step| step.value);
            let late_objects = objects_at(self.calls).saturating_sub(objects_at(self.calls / 2));
            let objects_rise = late_objects >= self.calls / 16;
            let needs_samples =
                objects_rise && late_objects < WELL_SAMPLED_OBJECTS && late.bytes < Thresholds::BYTES;
            let is_enough = self.calls >= MOST_CALLS && !needs_samples || late.bytes >= MOST_LATE_BYTES;
            if late.is_empty() && !objects_rise || is_enough {
                break;
            }
            self.go_on_to(2 * self.calls, ROUNDS)?;
        }
        Ok(())
    }

    fn go_on_to(&mut self, calls: u64, rounds: u64) -> Result<(), Box<dyn Error>> {
        for left in (1..=rounds.min(calls - self.calls)).rev() {
            let count = (calls - self.calls) / left;
            writeln!(io::stdout(), "{count}")?;
            let mut answer = String::new();
            io::stdin().read_line(&mut answer)?;
            let (nanoseconds, objects) = answer.trim().split_once(' ').ok_or("the caller gave up")?;
            self.spent += Duration::from_nanos(nanoseconds.parse()?);
            self.calls += count;
            self.objects.push(Step { time: self.calls, value: objects.parse()? });
            self.window.take_reading(self.calls)?;
        }
        Ok(())
    }
}
