//! Who gets the blame for growth, and what the report says of it.

use gpuleak_format::*;
use serde_json::{Value, json};
use zerocopy::{FromZeros, IntoBytes};

use super::builder::{Builder, DURATION};
use super::workspace::*;

const MIB: u64 = 1 << 20;
const REFILL: &str = "libc10_cuda.so!c10::cuda::DeviceCachingAllocator::alloc_block < main";
const IMPORT: &str = "python3.11!? < python3.11!_PyEval_EvalFrameDefault < python3.11!PyImport_ImportModule";

/// One more block at each of 40 checkpoints, from this percentage of the run to its end.
fn rise(trace: &mut Builder, site: u32, from: u64, each: u64) {
    let start = DURATION / 100 * from;
    (1..=40).for_each(|step| trace.sample(site, start + (DURATION - start) / 41 * step, step * each, step));
}

/// It rises through the run, and is reachable at exit.
fn kept(trace: &mut Builder, site: u32, each: u64) -> u32 {
    rise(trace, site, 0, each);
    trace.found(site, Reach::Reachable, 40 * each, 40)
}

fn driver(trace: &mut Builder) -> u32 {
    let stack = trace.stack("libcuda.so.1!? < main");
    trace.site_at(stack, "malloc", Memory::Host, Site::DRIVER)
}

fn verdicts<const N: usize>(report: &Value, sizes: [u64; N]) -> [&Value; N] {
    sizes.map(|bytes| &group(report, bytes)["verdict"])
}

#[test]
fn a_runtime_the_driver_and_a_reserve_grow_like_any_other_stack() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let (openmp, driver) = (trace.malloc("libgomp.so.1!? < main"), driver(&mut trace));
    let reserve = trace.site("cudaMalloc", Memory::Device, REFILL);
    for (site, each) in [(openmp, MIB), (driver, 2 * MIB)] {
        kept(&mut trace, site, each);
    }
    trace.found(reserve, Reach::Reachable, MIB, 1);
    trace.write();
    assert_eq!(verdicts(&workspace.json(), [40 * MIB, 80 * MIB, MIB]), ["growing", "growing", "pool"]);

    let mut trace = workspace.trace();
    trace.malloc("libgomp.so.1!? < main");
    let reserve = trace.site("cudaMalloc", Memory::Device, REFILL);
    kept(&mut trace, reserve, MIB);
    trace.write();
    assert_eq!(verdicts(&workspace.json(), [40 * MIB]), ["growing"]);
}

#[test]
fn the_driver_and_the_pool_are_spared_when_what_they_hand_out_leaks() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let stack = trace.stack("forward < main");
    let block = trace.site_at(stack, "allocate", Memory::Device, Site::POOL_BLOCK);
    let (reserve, driver) = (trace.site("cudaMalloc", Memory::Device, REFILL), driver(&mut trace));
    for (site, each) in [(block, MIB), (reserve, 2 * MIB), (driver, 3 * MIB)] {
        kept(&mut trace, site, each);
    }
    trace.write();
    let report = workspace.json();
    assert_eq!(verdicts(&report, [40 * MIB, 120 * MIB]), ["growing", "runtime"]);
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
}

#[test]
fn growth_is_a_leak_beyond_the_bound_of_whoever_holds_it() {
    const KIB: u64 = 1 << 10;
    for (stack, each, verdict, rule) in [
        (IMPORT, MIB, "runtime", json!("imports")),
        (IMPORT, 2 * MIB, "growing", Value::Null),
        ("libgomp.so.1!? < main", 16 * KIB, "runtime", json!("an installed library or program")),
        ("libgomp.so.1!? < main", 64 * KIB, "growing", Value::Null),
        ("cache < main", 512, "reachable", Value::Null),
        ("cache < main", KIB, "growing", Value::Null),
    ] {
        let workspace = Workspace::new();
        let mut trace = workspace.trace();
        let site = trace.malloc(stack);
        kept(&mut trace, site, each);
        trace.write();
        let report = workspace.json();
        let group = group(&report, 40 * each);
        assert_eq!((&group["verdict"], &group["exemption"]), (&json!(verdict), &rule), "{stack}");
    }
}

#[test]
fn thresholds_and_warm_up_decide_the_gate() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let site = trace.malloc("cache < main");
    kept(&mut trace, site, MIB);
    trace.write();
    let check = |options: &[&str]| workspace.gpuleak(&[&["check", "out"], options].concat());
    assert_eq!(check(&[]).status, 1);
    assert_eq!(check(&["--growth-bytes", "1GiB"]).status, 0);
    assert_eq!(check(&["--growth-bytes", "1GiB", "--growth-blocks", "30"]).status, 1);
    let late = check(&["--warmup", "0.9s"]);
    assert_eq!(late.status, 0);
    assert_has(&late.stdout, "leaves too little of the run to show growth");
    let bad = check(&["--warmup", "soon"]);
    assert_eq!(bad.status, 2);
    assert_has(&bad.stderr, "a duration is a number");
}

#[test]
fn a_killed_process_that_grew_fails_the_gate_with_rates_by_time_and_by_mark() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace().killed();
    let site = trace.site("cudaMalloc", Memory::Device, "request < main");
    rise(&mut trace, site, 0, MIB);
    trace.tally(site, 40 * MIB as i64, 40);
    let card = Device {
        ordinal: 1,
        source: Source::Nvml as u32,
        total: 510 * MIB,
        used: 100 * MIB,
        ..Device::new_zeroed()
    };
    trace.record(Tag::Device, &card, &[]);
    let mut marks = Marks { count: 200, ..Marks::new_zeroed() };
    for number in 0..200usize {
        let slot = number.checked_sub(1).map_or(0, |later| 1 + later % (MARKS_KEPT - 1));
        marks.marks[slot].time = number as u64 * DURATION / 205;
    }
    trace.record(Tag::Marks, &marks, &[]);
    trace.write();
    let output = workspace.gpuleak(&["check", "out"]);
    assert_eq!(output.status, 1);
    assert_has(&output.stdout, "rate: 41.0 MiB a second, 204.8 KiB a mark  ▁");
    assert_has(&output.stdout, "the card is full in 10.0 s");
    let marks = &workspace.json()["processes"][0]["marks"];
    assert_eq!(json!([marks[0]["number"], marks[1]["number"], marks[127]["number"]]), json!([0, 73, 199]));
}

#[test]
fn a_requested_scan_names_who_held_what_teardown_freed() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let [entry, table] = ["entry < main", "Cache::insert < main"].map(|frames| trace.malloc(frames));
    rise(&mut trace, entry, 0, MIB);
    trace.sample(entry, DURATION, 0, 0);
    trace.reached_from(table, Holder::Thread, 100);
    trace.reached_from(entry, Holder::Block, table.into());
    trace.scan(ScanKind::Requested);
    trace.write();
    assert_has(&workspace.text(), "held by: the main thread → block from `Cache::insert` → here");
    assert_eq!(groups(&workspace.json()).len(), 1);
}

#[test]
fn a_long_path_keeps_its_ends_and_a_circular_one_ends() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let sites: Vec<u32> = (0..22).map(|number| trace.malloc(&format!("f{number} < main"))).collect();
    trace.reached_from(sites[0], Holder::Untraced, 0);
    for (holder, held) in (0..19).map(|index| (index, index + 1)).chain([(20, 21), (21, 20)]) {
        trace.reached_from(sites[held], Holder::Block, sites[holder].into());
    }
    trace.write();
    let text = workspace.gpuleak(&["report", "out", "--all"]).stdout;
    assert_has(&text, "held by: untraced memory → 13 more blocks → block from `f13` →");
    assert_has(&text, "block from `f21` → here");
}

#[test]
fn a_requested_scan_judges_only_the_blocks_that_it_saw() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace().killed();
    let site = trace.malloc("request < main");
    trace.found(site, Reach::Reachable, 20, 2);
    trace.found(site, Reach::Lost, 10, 1);
    trace.scan(ScanKind::Requested);
    trace.tally(site, 70, 7);
    trace.write();
    assert_eq!(verdicts(&workspace.json(), [10, 20, 40]), ["lost", "reachable", "unknown"]);
    let output = workspace.gpuleak(&["check", "out"]);
    assert_eq!(output.status, 1);
    assert_has(&output.stdout, "as of the check at");
}

/// The only count of garbage comes just after a collection. Before it, a variable held one block or most.
#[test]
fn what_the_collector_took_just_before_the_end_is_no_leak() {
    let result = |held| {
        let workspace = Workspace::new();
        let mut trace = workspace.trace();
        let site = trace.malloc("draw < main");
        let counts = (1..=4).chain(1..=40).chain([1]);
        (1..)
            .zip(counts)
            .for_each(|(step, count)| trace.sample(site, DURATION / 46 * step, count * MIB, count));
        trace.header.end_of_work = DURATION / 46 * 45;
        let early = Holding { site, objects: 20, held, ..Holding::new_zeroed() };
        let last = Holding { objects: 1, held: 0, garbage_objects: 1, garbage_bytes: MIB, ..early };
        for (time, flags, holding) in [(DURATION / 46 * 24, 0, early), (DURATION - 1, Search::WHOLE, last)] {
            trace.record(Tag::Search, &Search { time, pause: 0, flags }, holding.as_bytes());
        }
        trace.write();
        workspace.json()["result"].clone()
    };
    assert_eq!([1, 20].map(result), ["clean", "leaks"]);
}
