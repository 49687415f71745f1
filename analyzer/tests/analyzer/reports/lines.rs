//! Leaks are filed under the user's line, and what lies beneath it is folded.

use gpuleak_format::*;

use super::workspace::*;

fn text_of(stacks: &[&str], arguments: &[&str]) -> String {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    for stack in stacks {
        let site = trace.malloc(stack);
        trace.found(site, Reach::Lost, 100, 10);
    }
    trace.write();
    workspace.gpuleak(&[&["report", "out"], arguments].concat()).stdout
}

#[test]
fn stacks_beneath_one_line_merge_and_its_callers_are_listed() {
    let text = text_of(
        &[
            "libtorch.so!a < load < main",
            "libtorch.so!b < libtorch.so!c < load < main",
            "libtorch.so!a < load < other < main",
        ],
        &[],
    );
    assert_eq!(text.matches("Leak of").count(), 1, "{text}");
    assert_has(&text, "Leak of 300 bytes in 30 objects");
    assert_has(
        &text,
        "  from 2 callers:\n         200 B  main app+0x10015\n         100 B  other app+0x10025\n",
    );
}

#[test]
fn callers_are_told_apart_where_they_differ_and_the_smallest_are_counted() {
    let stacks: Vec<_> = (0..8).map(|number| format!("grab < copy < user{number} < main")).collect();
    let stacks: Vec<_> = stacks.iter().map(String::as_str).collect();
    let text = text_of(&stacks, &[]);
    assert_has(&text, "100 B  copy app+0x10015 < user4 app+");
    assert_has(&text, "... and 3 more callers, 300 B in all");
    assert_has(&text_of(&stacks, &["--all"]), "< user7 app+0x100a5 < main app+0x10035\n");
}

#[test]
fn every_format_counts_the_same_findings() {
    let workspace = Workspace::new();
    for pid in 1..=3 {
        let mut trace = workspace.trace();
        (trace.header.pid, trace.header.started) = (pid, pid.into());
        trace.header.flags = if pid == 1 { Header::MAIN } else { 0 };
        let (array, other) =
            (trace.site("cudaMalloc", Memory::Device, "make < load < main"), trace.malloc("other"));
        let (header, list) =
            (trace.malloc("libtorch.so!a < make < save < main"), trace.malloc("make < main"));
        trace.found(array, Reach::Lost, 4000, 4);
        trace.found(header, Reach::Lost, 90, 9);
        trace.held_by(list, header, 10, 1);
        trace.found(other, Reach::Lost, 7, 1);
        trace.write();
    }
    let output = |format| workspace.gpuleak(&["report", "out", "--format", format]).stdout;
    assert_has(&output("text"), "gpuleak: 2 leaks, ");
    assert_has(&output("text"), "Leak of 12300 bytes in 12 objects");
    assert_has(&output("text"), "300 B of host memory in 30 blocks from malloc (3 indirect)");
    assert_has(&output("junit"), "name=\"lost host in make\"");
    for (format, each) in [
        ("text", "\nLeak of "),
        ("junit", "<testcase "),
        ("sarif", "\"ruleId\""),
        ("markdown", "**fails**"),
        ("html", "class=\"card finding\""),
        ("json", "\"caller_count\""),
    ] {
        assert_eq!(output(format).matches(each).count(), 2, "{format}");
    }
    assert_eq!(workspace.json()["findings"][0]["callers"][0]["lines"][0]["function"], "load");
    assert_eq!(workspace.gpuleak(&["baseline", "out"]).stdout.matches("\"parts\"").count(), 2);
    std::fs::write(workspace.path("none.json"), r#"{"gpuleak_baseline": 2, "leaks": []}"#).unwrap();
    assert_has(&workspace.gpuleak(&["diff", "none.json", "out"]).stdout, "leaks: 2 new, 0 larger");
    let said = workspace.gpuleak(&["check", "out", "--baseline", "none.json"]).stderr;
    assert_eq!(said.matches("gpuleak: new: ").count(), 2, "{said}");
    assert_has(&said, "2 leaks beyond the baseline");
}

#[test]
fn a_frameworks_dispatch_folds_unless_all_is_asked_for() {
    let dispatch: String = (0..30).map(|level| format!("libtorch.so!level{level} < ")).collect();
    let stack = format!("{dispatch}load < main");
    let text = text_of(&[&stack], &[]);
    let rows: Vec<_> = text.lines().filter(|line| line.starts_with('\t')).collect();
    let names: Vec<_> = rows.iter().filter_map(|row| row.strip_prefix("\t@ ")?.split(' ').nth(1)).collect();
    assert_eq!(names, ["level0", "level1", "level2", "level28", "level29", "load", "main"]);
    assert_eq!(rows[3], "\t... 25 library frames folded");
    assert_eq!(text_of(&[&stack], &["--all"]).matches("\t@ ").count(), 32);
}
