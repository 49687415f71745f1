//! Small `runtime` groups are one sum unless each is needed, and no figure shows the difference.

use gpuleak_format::{Memory, Reach, Site};

use super::workspace::*;

const STACKS: u64 = 1200;
const BYTES: u64 = STACKS * (STACKS + 1) / 2 + 2 * 150;

/// A constructor's stacks have 1 to 1,200 bytes. One more has two sites of 150, which are listed only as a sum.
fn workspace() -> Workspace {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let frames = |number: u64| format!("libstdc++.so.6!set_up_{number} < ld-linux-x86-64.so.2!?");
    for bytes in 1..=STACKS {
        let site = trace.malloc(&frames(bytes));
        trace.found(site, Reach::Reachable, bytes, 1);
    }
    let stack = trace.stack(&frames(0));
    for flags in [0, Site::UNSEARCHABLE] {
        let site = trace.site_at(stack, "malloc", Memory::Host, flags);
        trace.found(site, Reach::Reachable, 150, 1);
    }
    trace.write();
    workspace
}

#[test]
fn json_lists_the_largest_and_sums_the_rest() {
    let report = workspace().json();
    let listed: Vec<u64> = groups(&report).iter().map(|group| group["bytes"].as_u64().unwrap()).collect();
    let mut largest: Vec<u64> = (202..=STACKS).chain([300]).collect();
    largest.sort_by(|a, b| b.cmp(a));
    assert_eq!(listed, largest);
    let rest = serde_json::json!([{ "verdict": "runtime", "memory": "host", "bytes": 201 * 202 / 2, "objects": 201 }]);
    assert_eq!((&report["processes"][0]["omitted"], &report["held"]), (&rest, &BYTES.into()));
}

#[test]
fn totals_are_the_same_with_every_group() {
    let workspace = workspace();
    let report = |options: &[&str]| workspace.gpuleak(&[&["report", "out"], options].concat()).stdout;
    let row = |text: String| text.lines().find(|line| line.starts_with("  runtime ")).unwrap().to_owned();
    assert_eq!(row(report(&[])), row(report(&["--all"])));
    let metrics = report(&["--format=prometheus"]);
    assert_has(&metrics, &format!("verdict=\"runtime\"}} {BYTES}\n"));
    assert_eq!(metrics, report(&["--format=prometheus", "--all"]));
}

#[test]
fn a_check_of_runtime_memory_counts_every_group() {
    let workspace = workspace();
    let status = |budget: u64| {
        workspace.gpuleak(&["check", "out", "--fail-on=runtime", &format!("--budget=host={budget}")]).status
    };
    assert_eq!([BYTES, BYTES - 1].map(status), [0, 1]);
}

#[test]
fn a_profile_that_is_written_beside_the_text_has_every_group() {
    let workspace = workspace();
    workspace.gpuleak(&["check", "out", "--write=pprof=beside"]);
    workspace.gpuleak(&["report", "out", "--format=pprof", "-o", "alone"]);
    for name in ["beside", "alone"] {
        let (file, mut profile) = (std::fs::File::open(workspace.path(name)).unwrap(), Vec::new());
        std::io::copy(&mut flate2::read::GzDecoder::new(file), &mut profile).unwrap();
        assert_has(&String::from_utf8_lossy(&profile), "set_up_0");
        assert_eq!(memchr::memmem::find_iter(&profile, "set_up_").count() as u64, STACKS + 1, "{name}");
    }
}
