//! Scores the rule for growth on the recorded histories of real runs. See `docs/performance.md`.

use std::fs;

use gpuleak_analyzer::facts::growth::{Clock, Curve, Hints, Rule, Step, Timeline};
use gpuleak_analyzer::facts::thresholds::Thresholds;
use gpuleak_analyzer::read::History;
use gpuleak_format::{Point, Tick};
use serde::Deserialize;

const MICROSECOND: u64 = 1000;

#[derive(Deserialize)]
struct Run {
    name: String,
    leaks: bool,
    processes: Vec<Process>,
}

/// As `examples/histories.rs` prints it.
#[derive(Deserialize)]
struct Process {
    end: u64,
    end_of_work: Option<u64>,
    exited: bool,
    clock: Vec<[u64; 2]>,
    total: Vec<[u64; 2]>,
    series: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    /// The gain from which it is a leak.
    least: u64,
    mixed: bool,
    points: Vec<[u64; 4]>,
}

impl Process {
    fn grows(&self) -> bool {
        let timeline = Timeline {
            end: self.end * MICROSECOND,
            end_of_work: self.end_of_work.map(|time| time * MICROSECOND),
            exited: self.exited,
            clock: Clock::new(
                self.clock
                    .iter()
                    .map(|[time, work]| Tick { time: time * MICROSECOND, work: work * MICROSECOND }),
            ),
            total: Curve::new(
                self.total.iter().map(|&[time, value]| Step { time: time * MICROSECOND, value }),
            ),
            ..Timeline::default()
        };
        let rule = Rule { thresholds: Thresholds::default(), timeline: &timeline };
        self.series.iter().any(|series| {
            let point = |&[time, bytes, objects, low]: &[u64; 4]| Point {
                time: time * MICROSECOND,
                bytes,
                objects,
                low,
            };
            let hints = Hints { host: true, mixed: series.mixed, ..Hints::default() };
            let rise = rule.rise(&History::new(series.points.iter().map(point)), hints);
            rise.is_some_and(|rise| rise.gain.bytes >= series.least)
        })
    }
}

/// How many runs the rule gets right.
fn score(set: &str) -> usize {
    let text =
        fs::read_to_string(format!("{}/../tests/histories/{set}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let runs: Vec<Run> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let wrong = runs.iter().filter(|run| run.processes.iter().any(Process::grows) != run.leaks);
    let wrong: Vec<String> = wrong.map(|run| run.name.clone()).collect();
    println!("{set}: {} of {} right; wrong: {wrong:?}", runs.len() - wrong.len(), runs.len());
    runs.len() - wrong.len()
}

#[test]
fn the_runs_that_the_rule_was_tuned_on() {
    assert!(score("tuning") >= 53);
}

#[test]
fn the_runs_that_were_set_aside() {
    assert!(score("set_aside") >= 29);
}
