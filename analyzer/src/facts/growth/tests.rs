//! The rule on generated runs: a program's true total, seen as the shim sees it.

use std::ops::Range;
use std::time::Duration;

use gpuleak_format::{Point, SERIES_POINTS, Tick};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::read::History;

const STEPS: u64 = 2000;
const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// The circumstances of a loop of `STEPS` steps.
#[derive(Clone, Debug)]
struct Run {
    seconds: f64,
    /// How many times the loop's length passes before it.
    start_up: f64,
    /// At which step it does other work, and for what part of the loop's length.
    stall: (u64, f64),
    /// From which step on the machine is how many times slower.
    slow: (u64, f64),
    killed: bool,
    seed: u64,
}

fn runs(stall_at: Range<u64>, slow_from: Range<u64>) -> impl Strategy<Value = Run> {
    let stall = (stall_at, prop_oneof![Just(0.0), 0.0..1.0]);
    let slow = (slow_from, 0.6..1.7);
    (-1.0..5.8f64, 0.0..2.4, stall, slow, any::<bool>(), any::<u64>()).prop_map(
        |(power, start_up, stall, slow, killed, seed)| Run {
            seconds: 10f64.powf(power),
            start_up,
            stall,
            slow,
            killed,
            seed,
        },
    )
}

/// From 100 ms to a week, on a quiet or a busy machine.
fn any_run() -> impl Strategy<Value = Run> {
    runs(0..STEPS * 8 / 10, 0..STEPS)
}

impl Run {
    /// Evenly spread from 0 to 1.
    fn noise(&self, step: u64) -> f64 {
        let mut bits = self.seed.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        for _ in 0..2 {
            bits = (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        }
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }

    fn record(&self, mut bytes: impl FnMut(u64) -> u64) -> (History, Timeline) {
        let length = self.seconds * 1e9;
        let (mut time, mut due) = (length * self.start_up, 0.0);
        let mut points: Vec<Point> = Vec::new();
        for step in 0..STEPS {
            time += length / STEPS as f64 * if step >= self.slow.0 { self.slow.1 } else { 1.0 };
            time += if step == self.stall.0 { length * self.stall.1 } else { 0.0 };
            let now = bytes(step);
            if time >= due || step == STEPS - 1 {
                due = time + (time / 4096.0).clamp(2e5, 1e7);
                note(&mut points, time as u64, now);
            }
        }
        let end = (time + length / 100.0) as u64;
        if !self.killed {
            note(&mut points, end, 0);
        }
        let timeline = Timeline { end, exited: !self.killed, ..Timeline::default() };
        (History::new(points), timeline)
    }

    fn rise(&self, bytes: impl FnMut(u64) -> u64) -> Option<Rise> {
        let (curve, timeline) = self.record(bytes);
        rise(&curve, &timeline, Thresholds::default())
    }
}

fn rise(history: &History, timeline: &Timeline, thresholds: Thresholds) -> Option<Rise> {
    let rise = Rule { thresholds, timeline }.rise(history, Hints::default());
    rise.filter(|rise| rise.gain.bytes >= Thresholds::BYTES)
}

/// Keeps the first few changes, and thins the later ones.
fn note(points: &mut Vec<Point>, time: u64, bytes: u64) {
    const SAMPLES: usize = 8;
    if points.last().is_some_and(|last| last.bytes == bytes) {
        return;
    }
    if points.len() == SAMPLES + SERIES_POINTS {
        let inner = SAMPLES + 1..points.len() - 1;
        let merged = inner.min_by_key(|&index| points[index + 1].time - points[index - 1].time).unwrap();
        let low = points.remove(merged).low;
        points[merged].low = points[merged].low.min(low);
    }
    points.push(Point { time, bytes, objects: 1, low: bytes });
}

fn quiet(seconds: f64) -> Run {
    Run { seconds, start_up: 0.0, stall: (0, 0.0), slow: (0, 1.0), killed: false, seed: 0 }
}

/// The capacity of a container that has to hold `bytes`.
fn capacity(bytes: u64, first: u64, factor: f64) -> u64 {
    std::iter::successors(Some(first), |&room| Some((room as f64 * factor) as u64))
        .find(|&room| room >= bytes)
        .unwrap()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_steady_rise_grows_on_any_base(run in any_run(), each in 100..MIB, base in 0..1u64 << 36) {
        let rise = run.rise(|step| base + each * step);
        prop_assert!(rise.is_some_and(|rise| rise.freed != run.killed));
    }

    #[test]
    fn a_rise_in_a_dozen_bursts_grows(run in any_run(), bursts in 12..40u64) {
        prop_assert!(run.rise(|step| MIB * (1 + step * bursts / STEPS)).is_some());
    }

    #[test]
    fn a_rise_grows_despite_noise_a_spike_and_a_large_step(run in any_run(), spike in 0..STEPS * 9 / 10, jump in 0..STEPS / 2) {
        let shape = |step: u64| {
            let spike = if (spike..spike + 20).contains(&step) { STEPS / 2 * KIB } else { 0 };
            step * KIB + (run.noise(step) * 40.0) as u64 * KIB + spike + if step > jump { 50 * MIB } else { 0 }
        };
        prop_assert!(run.rise(shape).is_some());
    }

    #[test]
    fn a_rising_floor_under_a_sawtooth_grows(run in any_run(), tooth in 50..200u64, height in 0.1..0.5) {
        let shape = |step: u64| step * KIB + ((step % tooth * STEPS * KIB / tooth) as f64 * height) as u64;
        prop_assert!(run.rise(shape).is_some());
    }

    #[test]
    fn a_container_that_multiplies_its_capacity_grows(seconds in 1.0..1e5, first in 1000..9000u64, factor in 1.1..2.0) {
        prop_assert!(quiet(seconds).rise(|step| capacity(step * 4000, first, factor)).is_some());
    }

    #[test]
    fn the_rate_is_the_true_one(seconds in 1.0..6e5, each in 100..MIB) {
        let rise = quiet(seconds).rise(|step| each * step).unwrap();
        let rate = rise.per_second(rise.gain.bytes);
        prop_assert!((rate * seconds / (each * STEPS) as f64 - 1.0).abs() < 0.02);
    }

    #[test]
    fn a_cache_that_fills_does_not_grow(run in any_run(), full in 1..STEPS * 6 / 10, churn in prop_oneof![Just(0.0), 0.0..0.05]) {
        let shape = |step: u64| (step.min(full) as f64 * 8192.0 * (1.0 - churn * run.noise(step))) as u64;
        prop_assert_eq!(run.rise(shape), None);
    }

    #[test]
    fn a_cache_of_random_keys_does_not_grow(run in any_run(), keys in 10..STEPS / 6) {
        let mut seen = std::collections::BTreeSet::new();
        let shape = |step| {
            seen.insert((run.noise(step) * keys as f64) as u64);
            seen.len() as u64 * 8192
        };
        prop_assert_eq!(run.rise(shape), None);
    }

    #[test]
    fn a_buffer_that_fits_the_largest_request_does_not_grow(run in any_run()) {
        let mut largest = 0;
        let shape = |step| {
            largest = largest.max((run.noise(step) * 1e8) as u64);
            largest
        };
        prop_assert_eq!(run.rise(shape), None);
    }

    #[test]
    fn a_container_that_is_full_early_does_not_grow(seconds in 1.0..1e5, full in 1..STEPS / 3, first in 1000..9000u64) {
        prop_assert_eq!(quiet(seconds).rise(|step| capacity(step.min(full) * 4000, first, 2.0)), None);
    }

    #[test]
    fn a_queue_that_fills_and_drains_does_not_grow(run in any_run(), period in 2..STEPS * 2 / 3, filling in 0.1..1.0f64) {
        let shape = |step: u64| {
            let phase = (step % period) as f64 / period as f64;
            (1e8 * (phase / filling).min((1.0 - phase) / (1.0 - filling))) as u64
        };
        prop_assert_eq!(run.rise(shape), None);
    }

    #[test]
    fn noise_does_not_grow(run in any_run(), memory in 0.0..0.95) {
        let mut level = 0.5;
        let shape = |step| {
            level = memory * level + (1.0 - memory) * run.noise(step);
            (level * 1e9) as u64
        };
        prop_assert_eq!(run.rise(shape), None);
    }

    #[test]
    fn large_steps_on_a_slight_drift_do_not_grow(run in any_run(), first in 0..STEPS, second in 0..STEPS / 2) {
        let shape = |step: u64| step * 4 + [first, second].map(|at| u64::from(step >= at) << 30).iter().sum::<u64>();
        prop_assert_eq!(run.rise(shape), None);
    }

    #[test]
    fn a_short_loop_grows_too(seconds in 0.005..0.45) {
        prop_assert!(quiet(seconds).rise(|step| step * MIB).is_some());
    }

    #[test]
    fn no_curve_makes_it_panic(
        steps in prop::collection::btree_map(prop_oneof![0..99u64, any::<u64>()], prop_oneof![0..99u64, any::<u64>()], 0..40),
        sorted: bool,
        end: u64,
    ) {
        let mut values: Vec<u64> = steps.values().copied().collect();
        if sorted {
            values.sort_unstable();
        }
        let points = steps.keys().zip(values).map(|(&time, bytes)| Point { time, bytes, objects: bytes / 3, low: bytes });
        let clock = Clock::new(steps.iter().map(|(&time, &work)| Tick { time, work }));
        let timeline = Timeline { end, clock, exited: true, ..Timeline::default() };
        let rise = rise(&History::new(points), &timeline, Thresholds::default());
        prop_assert!(rise.is_none_or(|rise| rise.start <= rise.top));
    }
}

fn mark(timeline: &mut Timeline, times: impl IntoIterator<Item = u64>) {
    let marks =
        (0..).zip(times).map(|(number, time)| Mark { number, time, label: String::new(), scanned: false });
    timeline.marks = marks.collect();
    timeline.mark_clock = Clock::of_marks(&timeline.marks);
}

#[test]
fn what_rose_before_warm_up_ended_does_not_count() {
    let (history, mut timeline) = quiet(10.0).record(|step| step.min(STEPS * 95 / 100) * KIB);
    let after = |millis| Thresholds { warmup: Some(Duration::from_millis(millis)), ..Thresholds::default() };
    assert!(rise(&history, &timeline, Thresholds::default()).is_some());
    assert_eq!(rise(&history, &timeline, after(9500)), None);
    mark(&mut timeline, [9_500_000_000]);
    assert_eq!(rise(&history, &timeline, Thresholds::default()), None);
    assert!(rise(&history, &timeline, after(1000)).is_some());
    timeline.marks[0].scanned = true;
    assert!(rise(&history, &timeline, Thresholds::default()).is_some());
}

#[test]
fn a_marked_loop_may_be_followed_by_other_work() {
    let (history, mut timeline) = quiet(1.0).record(|step| step.min(STEPS / 5) * KIB);
    assert_eq!(rise(&history, &timeline, Thresholds::default()), None);
    mark(&mut timeline, (1..=20).map(|mark| mark * 10_000_000));
    assert!(rise(&history, &timeline, Thresholds::default()).is_some());
}

#[test]
fn neither_idling_nor_finalization_is_work() {
    let (history, mut timeline) = quiet(4.0).record(|step| step.min(STEPS / 4) * KIB);
    assert_eq!(rise(&history, &timeline, Thresholds::default()), None);
    let idle = Timeline {
        clock: Clock::new([Tick { time: 1_000_000_000, work: 1_000_000_000 }]),
        ..timeline.clone()
    };
    assert!(rise(&history, &idle, Thresholds::default()).is_some());
    timeline.end_of_work = Some(1_010_000_000);
    assert!(rise(&history, &timeline, Thresholds::default()).is_some());
}

#[test]
fn a_few_steps_are_enough_if_they_are_large_and_the_next_is_not_overdue() {
    let grows = |steps: u64, each: u64, end: u64| {
        let point =
            |step| Point { time: step * 10_000_000, bytes: step * each, objects: step, low: step * each };
        let timeline = Timeline { end: end * 10_000_000, exited: true, ..Timeline::default() };
        rise(&History::new((1..=steps).map(point)), &timeline, Thresholds::default()).is_some()
    };
    assert!(grows(5, 64 * MIB, 6) && grows(4, 64 * MIB, 5));
    assert!(!grows(5, MIB, 6) && !grows(3, 64 * MIB, 4) && !grows(5, 64 * MIB, 9));
}

#[test]
fn a_few_small_blocks_before_and_after_the_load_do_not_grow() {
    let grows = |load_after: u64| {
        let time = |step: u64| (step + if step > load_after { 100 } else { 0 }) * 100_000_000;
        let point =
            |step| Point { time: time(step), bytes: step * 24 * KIB, objects: step, low: step * 24 * KIB };
        let timeline = Timeline { end: time(8), exited: true, ..Timeline::default() };
        let rule = Rule { thresholds: Thresholds::default(), timeline: &timeline };
        rule.rise(&History::new((1..=8).map(point)), Hints { host: true, ..Hints::default() }).is_some()
    };
    assert_eq!([1, 3, 5, 8].map(grows), [true, false, false, true]);
}

#[test]
fn a_history_of_zeros_does_not_grow() {
    let points = (1..10).map(|time| Point { time, bytes: 0, objects: 0, low: 0 });
    assert_eq!(rise(&History::new(points), &Timeline::default(), Thresholds::default()), None);
}

/// Beneath a framework, a loop's first steps get a checkpoint each, and then checkpoints are rare.
#[test]
fn a_quick_loop_grows_though_its_last_steps_are_seen_as_one() {
    const MILLISECOND: u64 = 1_000_000;
    let grows = |later: &[(u64, u64)]| {
        let seen = (1..=32).map(|step| (step, step)).chain(later.iter().copied());
        let points = seen.map(|(step, objects)| {
            let bytes = objects * 256 * KIB;
            Point { time: (3000 + step) * MILLISECOND, bytes, objects, low: bytes }
        });
        let history = History::new(points);
        let end = history.points().last().unwrap().time;
        rise(&history, &Timeline { end, exited: true, ..Timeline::default() }, Thresholds::default())
            .is_some()
    };
    for last in 33..120 {
        assert!(grows(&[(last, last)]) && grows(&[(last, last), (last + 30, last + 30)]), "{last}");
    }
    // Here the loop had ended, and other work came before the next checkpoint.
    assert!(!grows(&[(200, 40)]));
}

#[test]
fn dearer_pages_do_not_make_a_rise_level_off() {
    let grows = |seconds, hints| {
        let run = Run { slow: (STEPS * 9 / 10, 4.0), ..quiet(seconds) };
        let (history, timeline) = run.record(|step| step * 32 * KIB);
        let rule = Rule { thresholds: Thresholds::default(), timeline: &timeline };
        rule.rise(&history, hints).is_some()
    };
    for hints in [Hints { host: true, ..Hints::default() }, Hints { resident: true, ..Hints::default() }] {
        assert!(grows(0.06, hints));
        // No page is that slow to fill.
        assert!(!grows(6.0, hints));
    }
}

#[test]
fn a_program_that_slows_down_as_a_whole_has_not_levelled_off() {
    const MILLISECOND: u64 = 1_000_000;
    // From step 100 of 120 on, each takes so many times as long, and makes so many calls.
    let grows = |slower: u64, [before, after]: [u64; 2]| {
        let sum =
            |step: u64, before: u64, after: u64| step.min(100) * before + step.saturating_sub(100) * after;
        let time = |step| sum(step, 10, slower) * MILLISECOND / 10;
        let history = History::new((1..=120).map(|step| Point {
            time: time(step),
            bytes: step * KIB,
            objects: step,
            low: step * KIB,
        }));
        let calls =
            Clock::new((1..=120).map(|step| Tick { time: time(step), work: sum(step, before, after) }));
        let timeline = Timeline { end: time(120), exited: true, calls: Some(calls), ..Timeline::default() };
        let rule = Rule { thresholds: Thresholds::default(), timeline: &timeline };
        rule.rise(&history, Hints::default()).is_some()
    };
    assert!(grows(25, [100, 100]));
    // These are caches with ever fewer misses. The hits allocate as the misses do, or nothing does but a miss.
    assert!(!grows(25, [100, 250]) && !grows(25, [3, 3]));
}

#[test]
fn a_loop_on_one_thread_outlasts_a_rise_on_many() {
    let (history, timeline) = Run { killed: true, ..quiet(10.0) }.record(|step| step * KIB);
    let top = history.points().last().unwrap().time;
    let outlasted = |timeline: &Timeline, seconds: u64| {
        let (end, work) = (top + seconds * 1_000_000_000, 16 * top);
        let clock = Clock::new([Tick { time: top, work }, Tick { time: end, work: work + end - top }]);
        rise(&history, &Timeline { end, clock, ..timeline.clone() }, Thresholds::default()).unwrap().outlasted
    };
    assert_eq!([outlasted(&timeline, 1), outlasted(&timeline, 2)], [false, true]);
    let mut marked = timeline.clone();
    mark(&mut marked, (0..20).map(|step| step * top / 20));
    assert!(!outlasted(&marked, 2));
}
