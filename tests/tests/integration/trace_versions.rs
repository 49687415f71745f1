//! A trace of each format version opens, whole. Each is of `examples/service.c`.

use gpuleak_tests::{finish, gpuleak};

#[test]
fn version_1_opens() {
    let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/version-1.gpuleak");
    let ended = finish(gpuleak().args(["report", "--format", "json", trace]));
    assert!(ended.status.success(), "{ended:?}");
    let report: serde_json::Value = serde_json::from_str(&ended.stdout).unwrap();
    let process = &report["processes"][0];
    let groups = process["groups"].as_array().unwrap();
    let has = |verdict: &str, bytes: u64| {
        groups.iter().any(|group| group["verdict"] == verdict && group["bytes"] == bytes)
    };
    assert!(has("lost", 800) && has("pool", 8 << 20) && has("reachable", 4 << 20), "{groups:?}");
    assert_eq!((&process["ended"], &process["pools"][0]["name"]), (&"exit".into(), &"tensor arena".into()));
}
