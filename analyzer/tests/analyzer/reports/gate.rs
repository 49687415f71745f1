//! `gpuleak check PATH`, and how each process ended.

use std::os::unix::fs::MetadataExt;

use gpuleak_format::*;

use super::builder::Builder;
use super::workspace::*;

#[track_caller]
fn assert_check(change: impl FnOnce(&mut Builder), status: i32, why: &str) {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    change(&mut trace);
    trace.write();
    let output = workspace.gpuleak(&["check", "out"]);
    assert_has(&output.stderr, why);
    assert_eq!(output.status, status);
}

fn ends(trace: &mut Builder, state: State, status: i32) {
    (trace.header.state, trace.header.status, trace.scanned) = (state as u32, status, false);
}

#[test]
fn the_gate_never_passes_for_lack_of_evidence() {
    assert_check(|_| {}, 0, "passed");
    assert_check(|trace| trace.header.flags = 0, 3, "no trace of the main program");
    assert_check(|trace| trace.header.flags |= Header::HEAP_UNSEEN, 3, "malloc of its own");
    assert_check(
        |trace| (trace.header.stop, trace.header.stop_errno) = (Stop::File as u32, 28),
        3,
        "No space left",
    );
    assert_check(|trace| ends(trace, State::Exit, 0), 3, "did not get to the end");
    assert_check(|trace| ends(trace, State::Exec, 0), 3, "a program that was not traced");
    let output = Workspace::new().gpuleak(&["check", "out"]);
    assert_has(&output.stderr, "holds no trace");
    assert_eq!(output.status, 3);
}

#[test]
fn leaks_go_before_a_failed_program_and_that_before_doubt() {
    assert_check(|trace| trace.header.status = 7, 4, "exited with status 7");
    assert_check(|trace| ends(trace, State::Signal, 9), 4, "SIGKILL");
    let leaks_and_fails = |trace: &mut Builder| {
        let site = trace.malloc("main");
        trace.found(site, Reach::Lost, 1, 1);
        (trace.header.status, trace.header.stop) = (7, Stop::Ids as u32);
    };
    assert_check(leaks_and_fails, 1, "1 leak");
}

#[test]
fn an_exec_or_a_killed_child_is_no_lack_of_evidence() {
    let workspace = Workspace::new();
    workspace.trace().killed().write();
    let (mut second, mut child) = (workspace.trace(), workspace.trace().killed());
    second.header.started = 2;
    (child.header.started, child.header.pid, child.header.flags) = (3, 101, Header::FORKED);
    second.write();
    child.write();
    let report = workspace.json();
    assert_eq!([0, 1, 2].map(|index| &report["processes"][index]["ended"]), ["exec", "exit", "unknown"]);
    assert_eq!(report["result"], "clean");
    assert_has(&workspace.text(), "app (pid 101): Ended without the check");
}

#[test]
fn each_run_in_a_folder_needs_its_evidence_unless_one_is_picked() {
    let workspace = Workspace::new();
    workspace.trace().killed().write();
    let mut later = workspace.trace();
    (later.header.run, later.header.pid, later.header.started) = (0xdef, 200, 2);
    later.write();
    assert_eq!(workspace.gpuleak(&["check", "out"]).status, 3);
    assert_eq!(workspace.gpuleak(&["check", "out", "--run", "def"]).status, 0);
    assert_eq!(workspace.gpuleak(&["report", "out", "--run", "123"]).status, 2);
}

#[test]
fn a_process_is_running_only_if_its_start_time_matches() {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let ticks: u64 = stat.rsplit_once(')').unwrap().1.split_whitespace().nth(19).unwrap().parse().unwrap();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for (start_ticks, ended) in [(ticks, "running"), (ticks + 1, "unknown")] {
        let workspace = Workspace::new();
        let mut trace = workspace.trace().killed();
        (trace.header.pid, trace.header.start_ticks) = (std::process::id(), start_ticks);
        trace.header.pid_namespace = std::fs::metadata("/proc/self/ns/pid").unwrap().ino();
        trace.header.host[..host.len() - 1].copy_from_slice(host.trim_end().as_bytes());
        trace.write();
        assert_eq!(workspace.json()["processes"][0]["ended"], ended);
    }
}
