//! The rule on generated runs: a program's true course, seen as the shim sees it.

use std::ops::Range;

use gpuleak_format::{Point, SERIES_POINTS};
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
    /// At which step the machine stalls, and for what part of the loop's length.
    stall: (u64, f64),
    /// From which step on the machine is how many times slower.
    slow: (u64, f64),
    killed: bool,
    seed: u64,
}

fn runs(stall_at: Range<u64>, slow_from: Range<u64>) -> impl Strategy<Value = Run> {
    let stall = (stall_at, prop_oneof![Just(0.0), 0.0..1.0]);
    let slow = (slow_from, 0.6..1.7);
    (0.0..5.8f64, 0.0..2.4, stall, slow, any::<bool>(), any::<u64>()).prop_map(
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

/// From a second to a week, on a quiet or a busy machine.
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

    fn record(&self, mut bytes: impl FnMut(u64) -> u64) -> (Curve, Timeline) {
        let length = self.seconds * 1e9;
        let (mut time, mut due) = (length * self.start_up, 0.0);
        let mut points: Vec<Point> = Vec::new();
        for step in 0..STEPS {
            time += length / STEPS as f64 * if step >= self.slow.0 { self.slow.1 } else { 1.0 };
            time += if step == self.stall.0 { length * self.stall.1 } else { 0.0 };
            let now = bytes(step);
            if time >= due || step == STEPS - 1 {
                due = time + (time / 128.0).clamp(1e6, 2e9);
                note(&mut points, time as u64, now);
            }
        }
        let end = (time + length / 100.0) as u64;
        if !self.killed {
            note(&mut points, end, 0);
        }
        let timeline = Timeline { end, teardown: end, exited: !self.killed, ..Timeline::default() };
        (Curve::of_bytes(&History::new(points)), timeline)
    }

    fn judge(&self, bytes: impl FnMut(u64) -> u64) -> Option<Rise> {
        let (curve, timeline) = self.record(bytes);
        judge(&curve, &timeline, Thresholds::DEFAULT)
    }
}

fn judge(curve: &Curve, timeline: &Timeline, thresholds: Thresholds) -> Option<Rise> {
    Rule::new(thresholds, timeline, 0).judge(curve, thresholds.bytes)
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
        let rise = run.judge(|step| base + each * step);
        prop_assert!(rise.is_some_and(|rise| rise.freed != run.killed));
    }

    #[test]
    fn a_rise_in_a_dozen_bursts_grows(run in any_run(), bursts in 12..40u64) {
        prop_assert!(run.judge(|step| MIB * (1 + step * bursts / STEPS)).is_some());
    }

    #[test]
    fn a_rise_grows_despite_noise_a_spike_and_a_large_step(run in any_run(), spike in 0..STEPS * 9 / 10, jump in 0..STEPS / 2) {
        let course = |step: u64| {
            let spike = if (spike..spike + 20).contains(&step) { STEPS / 2 * KIB } else { 0 };
            step * KIB + (run.noise(step) * 40.0) as u64 * KIB + spike + if step > jump { 50 * MIB } else { 0 }
        };
        prop_assert!(run.judge(course).is_some());
    }

    #[test]
    fn a_rising_floor_under_a_sawtooth_grows(run in any_run(), tooth in 50..200u64, height in 0.1..0.5) {
        let course = |step: u64| step * KIB + ((step % tooth * STEPS * KIB / tooth) as f64 * height) as u64;
        prop_assert!(run.judge(course).is_some());
    }

    #[test]
    fn a_container_that_multiplies_its_capacity_grows(seconds in 1.0..1e5, first in 1000..9000u64, factor in 1.1..2.0) {
        prop_assert!(quiet(seconds).judge(|step| capacity(step * 4000, first, factor)).is_some());
    }

    #[test]
    fn the_rate_is_the_true_one(seconds in 1.0..6e5, each in 100..MIB) {
        let rate = quiet(seconds).judge(|step| each * step).unwrap().per_second;
        prop_assert!((rate * seconds / (each * STEPS) as f64 - 1.0).abs() < 0.02);
    }

    #[test]
    fn a_cache_that_fills_does_not_grow(run in any_run(), full in 1..STEPS * 6 / 10, churn in prop_oneof![Just(0.0), 0.0..0.05]) {
        let course = |step: u64| (step.min(full) as f64 * 8192.0 * (1.0 - churn * run.noise(step))) as u64;
        prop_assert_eq!(run.judge(course), None);
    }

    #[test]
    fn a_cache_of_random_keys_does_not_grow(run in any_run(), keys in 10..STEPS / 6) {
        let mut seen = std::collections::BTreeSet::new();
        let course = |step| {
            seen.insert((run.noise(step) * keys as f64) as u64);
            seen.len() as u64 * 8192
        };
        prop_assert_eq!(run.judge(course), None);
    }

    #[test]
    fn a_buffer_that_fits_the_largest_request_does_not_grow(run in any_run()) {
        let mut largest = 0;
        let course = |step| {
            largest = largest.max((run.noise(step) * 1e8) as u64);
            largest
        };
        prop_assert_eq!(run.judge(course), None);
    }

    #[test]
    fn a_container_that_is_full_early_does_not_grow(seconds in 1.0..1e5, full in 1..STEPS / 3, first in 1000..9000u64) {
        prop_assert_eq!(quiet(seconds).judge(|step| capacity(step.min(full) * 4000, first, 2.0)), None);
    }

    #[test]
    fn a_queue_that_fills_and_drains_does_not_grow(run in any_run(), period in 2..STEPS * 2 / 3, filling in 0.1..1.0f64) {
        let course = |step: u64| {
            let phase = (step % period) as f64 / period as f64;
            (1e8 * (phase / filling).min((1.0 - phase) / (1.0 - filling))) as u64
        };
        prop_assert_eq!(run.judge(course), None);
    }

    #[test]
    fn noise_does_not_grow(run in any_run(), memory in 0.0..0.95) {
        let mut level = 0.5;
        let course = |step| {
            level = memory * level + (1.0 - memory) * run.noise(step);
            (level * 1e9) as u64
        };
        prop_assert_eq!(run.judge(course), None);
    }

    #[test]
    fn large_steps_on_a_slight_drift_do_not_grow(run in any_run(), first in 0..STEPS, second in 0..STEPS / 2) {
        let course = |step: u64| step * 4 + [first, second].map(|at| u64::from(step >= at) << 30).iter().sum::<u64>();
        prop_assert_eq!(run.judge(course), None);
    }

    #[test]
    fn a_short_batch_does_not_grow(seconds in 0.001..0.45) {
        prop_assert_eq!(quiet(seconds).judge(|step| step * MIB), None);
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
        let curve = Curve::new(steps.keys().zip(values).map(|(&time, value)| Step { time, value }));
        let timeline = Timeline { end, teardown: end, exited: true, ..Timeline::default() };
        let rise = judge(&curve, &timeline, Thresholds::DEFAULT);
        prop_assert!(rise.is_none_or(|rise| rise.start <= rise.under_way && rise.under_way <= rise.top));
    }
}

fn marks(times: impl IntoIterator<Item = u64>) -> Vec<Mark> {
    (0..)
        .zip(times)
        .map(|(number, time)| Mark { number, time, label: String::new(), scanned: false })
        .collect()
}

#[test]
fn what_rose_before_warm_up_ended_does_not_count() {
    let (curve, mut timeline) = quiet(10.0).record(|step| step.min(STEPS * 9 / 10) * KIB);
    let after = |seconds| Thresholds { warmup: Some(Duration::from_secs(seconds)), ..Thresholds::DEFAULT };
    assert!(judge(&curve, &timeline, Thresholds::DEFAULT).is_some());
    assert_eq!(judge(&curve, &timeline, after(9)), None);
    timeline.marks = marks([9_000_000_000]);
    assert_eq!(judge(&curve, &timeline, Thresholds::DEFAULT), None);
    assert!(judge(&curve, &timeline, after(1)).is_some());
    timeline.marks[0].scanned = true;
    assert!(judge(&curve, &timeline, Thresholds::DEFAULT).is_some());
}

#[test]
fn a_marked_loop_may_be_short_and_be_followed_by_other_work() {
    let (curve, mut timeline) = quiet(1.0).record(|step| step.min(STEPS / 5) * KIB);
    assert_eq!(judge(&curve, &timeline, Thresholds::DEFAULT), None);
    timeline.marks = marks((1..=20).map(|mark| mark * 10_000_000));
    assert!(judge(&curve, &timeline, Thresholds::DEFAULT).is_some());
}

#[test]
fn a_stall_decides_nothing_about_a_loop_of_a_millisecond() {
    for stall_at in 1..160 {
        let time = |step: u64| 1_000_000 + step * 5_000 + if step >= stall_at { 40_000_000 } else { 0 };
        let end = time(161);
        let timeline =
            Timeline { end, teardown: end, marks: marks((0..160).map(time)), ..Timeline::default() };
        let grows = |until: u64| {
            let curve =
                Curve::new((0..until).map(|step| Step { time: time(step), value: (step + 1) * 64 * KIB }));
            judge(&curve, &timeline, Thresholds::DEFAULT).is_some()
        };
        assert!(grows(160) && !grows(80), "{stall_at}");
    }
}

#[test]
fn a_long_teardown_is_no_rest() {
    let (curve, mut timeline) = quiet(4.0).record(|step| step.min(STEPS * 7 / 10) * KIB);
    assert_eq!(judge(&curve, &timeline, Thresholds::DEFAULT), None);
    timeline.teardown = 3_000_000_000;
    assert!(judge(&curve, &timeline, Thresholds::DEFAULT).is_some());
}

#[test]
fn a_program_that_keeps_reaching_new_code_is_unsettled() {
    let (curve, mut timeline) = quiet(1.0).record(|step| step * KIB);
    let unsettled = |timeline: &Timeline, warmup| {
        judge(&curve, timeline, Thresholds { warmup, ..Thresholds::DEFAULT }).unwrap().unsettled
    };
    timeline.places = vec![600_000_000; 1000];
    assert!(!unsettled(&timeline, None));
    timeline.places = (0..1000).map(|place| place * 1_000_000).collect();
    assert!(unsettled(&timeline, None));
    assert!(!unsettled(&timeline, Some(Duration::ZERO)));
}
