//! A trace of each format version opens, whole, and so does a pack from the other processor. Each is of
//! `examples/service.c`.

use gpuleak_tests::{finish, gpuleak};
use serde_json::Value;

/// Gives the example's leak.
fn assert_opens(fixture: &str) -> Value {
    let path = format!("{}/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR"));
    let ended = finish(gpuleak().args(["report", "--format", "json", &path]));
    assert!(ended.status.success(), "{ended:?}");
    let report: Value = serde_json::from_str(&ended.stdout).unwrap();
    let process = &report["processes"][0];
    let groups = process["groups"].as_array().unwrap();
    let find = |verdict: &str, bytes: u64| {
        let found = groups.iter().find(|group| group["verdict"] == verdict && group["bytes"] == bytes);
        found.unwrap_or_else(|| panic!("no {verdict} group of {bytes} bytes in {groups:?}"))
    };
    find("pool", 8 << 20);
    find("reachable", 4 << 20);
    assert_eq!((&process["ended"], &process["pools"][0]["name"]), (&"exit".into(), &"tensor arena".into()));
    find("lost", 800).clone()
}

#[test]
fn version_1_opens() {
    assert_opens("version-1.gpuleak");
}

#[test]
fn version_2_opens() {
    assert_opens("version-2.gpuleak");
}

#[test]
fn a_pack_from_aarch64_shows_its_line() {
    let frame = &assert_opens("aarch64.pack")["frames"][0];
    assert_eq!((&frame["function"], &frame["line"]), (&"handle_request".into(), &34.into()), "{frame}");
}
