//! From records to groups.

use gpuleak_format::*;
use serde_json::json;

use super::workspace::*;

#[test]
fn a_group_has_the_fields_that_users_rely_on() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let site = trace.malloc("load < ? < main");
    trace.found(site, Reach::Lost, 800, 10);
    trace.found(site, Reach::Reachable, 80, 1);
    trace.write();
    let report = workspace.json();
    assert_eq!((&report["schema"], &report["result"]), (&json!(1), &json!("leaks")));
    assert_eq!(report["processes"][0]["command"], json!(["./app"]));
    let lost = group(&report, 800);
    assert_eq!(
        json!(["verdict", "memory", "api", "pool", "objects"].map(|key| &lost[key])),
        json!(["lost", "host", "malloc", null, 10])
    );
    assert_eq!(functions(lost), ["load", "?", "main"]);
    let frame = json!({"function": "load", "file": null, "line": null, "module": "app", "address": 0x1_0001_0005u64, "language": "native"});
    assert_eq!(lost["frames"][0], frame);
    assert_eq!(group(&report, 80)["verdict"], "reachable");
}

#[test]
fn stacks_that_share_frames_expand_whole() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let first = trace.stack("c < b < a < main");
    let [d, e, f] = ["d", "e", "f"].map(|name| trace.frame(name));
    let second = trace.stack_of(&[e, d], first, 3, 0);
    let third = trace.stack_of(&[f], second, 4, 0);
    let fourth = trace.stack_of(&[f], third, 2, Stack::TOO_DEEP);
    let fifth = trace.stack_of(&[], third, 1, 0);
    for (bytes, stack) in (1..).zip([third, fourth, fifth, second]) {
        let site = trace.site_at(stack, "malloc", Memory::Host, 0);
        trace.found(site, Reach::Lost, bytes, 1);
    }
    trace.write();
    let report = workspace.json();
    let stacks = [1, 2, 3, 4].map(|bytes| functions(group(&report, bytes)).join(" "));
    assert_eq!(stacks, ["f d b a main", "f a main", "main", "e d b a main"]);
    assert_eq!(group(&report, 2)["cut"], "too-deep");
    assert_has(&workspace.text(), "... cut: the stack was deeper");
}

#[test]
fn equal_frames_are_one_group_wherever_the_file_was_loaded() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let sites = [trace.malloc("libpart.so!work < main"), trace.malloc("libpart.so!work < main")];
    trace.module(50, "libpart.so", 9 << 32);
    let frames = [Frame::native(50, (9 << 32) + 0x10005), trace.frame("main")];
    let stack = trace.stack_of(&frames, 0, 0, 0);
    let reloaded = trace.site_at(stack, "malloc", Memory::Host, 0);
    for site in sites.into_iter().chain([reloaded]) {
        trace.found(site, Reach::Lost, 555, 1);
    }
    trace.write();
    assert_eq!(group(&workspace.json(), 1665)["objects"], 3);
}

#[test]
fn without_a_finished_scan_the_tallies_count() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace().killed();
    let (site, racing) = (trace.malloc("serve < main"), trace.malloc("race < main"));
    trace.tally(site, 5000, 5);
    trace.tally(site, -1000, -1);
    trace.tally(racing, -16, -1);
    let unfinished =
        Finding { site, reach: Reach::Lost as u16, holder_kind: 0, holder: 0, bytes: 1, objects: 1 };
    trace.record(Tag::Findings, &Findings { scan: 1 }, zerocopy::IntoBytes::as_bytes(&unfinished));
    trace.write();
    let report = workspace.json();
    assert_eq!(groups(&report).len(), 1);
    assert_eq!(group(&report, 4000)["verdict"], "unknown");
    assert_has(
        &workspace.text(),
        "Outstanding: 4000 bytes in 4 objects allocated from:\n\t@ 100010005 serve",
    );
}

#[test]
fn unused_space_and_unfinished_or_unknown_records_are_stepped_over() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    trace.raw(&[0; 600 << 10]);
    trace.record(Tag::Pending, &u64::MAX, &[]);
    trace.raw(
        &[Envelope { tag: 999, words: 1, checksum: 5 }.to_word(), u64::MAX].map(u64::to_le_bytes).concat(),
    );
    let site = trace.malloc("main");
    trace.found(site, Reach::Lost, 8, 1);
    std::fs::write(workspace.path("out/a.gpuleak"), [trace.bytes(), vec![0xff; 100]].concat()).unwrap();
    assert_eq!(group(&workspace.json(), 8)["verdict"], "lost");
}

#[test]
fn a_mismatch_that_a_static_operator_new_explains_is_dropped() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let delete = trace.site("operator delete", Memory::Host, "finish < main");
    let (own_new, array) = (trace.malloc("_Znwm < main"), trace.site("operator new[]", Memory::Host, "main"));
    trace.failure(FailureKind::MismatchedFree, delete, own_new, 7, 8);
    trace.failure(FailureKind::MismatchedFree, delete, array, 3, 800);
    trace.failure(FailureKind::InvalidFree, delete, 0, 0, 0);
    trace.write();
    let report = workspace.json();
    let failures = report["processes"][0]["failures"].as_array().unwrap();
    assert_eq!(failures.len(), 1);
    assert_eq!(
        json!([failures[0]["kind"], failures[0]["objects"], report["result"]]),
        json!(["mismatched-free", 3, "clean"])
    );
    assert_has(
        &workspace.text(),
        "Mismatched free: operator delete was given a block from operator new[], 3 times",
    );
}
