//! Leaks are filed under the user's line, and what lies beneath it is folded.

use gpuleak_format::*;

use crate::workspace::*;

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
fn stacks_beneath_one_line_merge_but_not_those_of_its_several_callers() {
    let text = text_of(
        &[
            "libtorch.so!a < load < main",
            "libtorch.so!b < libtorch.so!c < load < main",
            "libtorch.so!a < load < other < main",
        ],
        &[],
    );
    assert_eq!(text.matches("Leak of").count(), 2, "{text}");
    assert_has(&text, "Leak of 200 bytes in 20 objects");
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
