//! `gpuleak.toml`

use gpuleak_format::*;
use serde_json::{Value, json};

use super::workspace::*;

const VERSION_1: &str = include_str!("gpuleak-v1.toml");
const MIB: u64 = 1 << 20;

fn with_pool() -> Workspace {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let chunk = trace.site("cudaMalloc", Memory::Device, "checked_malloc < video::FramePool::grow < main");
    let pinned = trace.site("cudaMallocHost", Memory::Pinned, "video::FramePool::grow < main");
    let record = trace.malloc("video::FramePool::remember_frame < main");
    for (site, bytes) in [(chunk, 8 * MIB), (pinned, MIB), (record, 48)] {
        trace.found(site, Reach::Reachable, bytes, 1);
    }
    trace.write();
    workspace
}

#[track_caller]
fn assert_recognised(report: &Value) {
    let verdicts = [8 * MIB, MIB, 48].map(|bytes| &group(report, bytes)["verdict"]);
    assert_eq!(verdicts, ["pool", "reachable", "pool"]);
    let pool = &report["processes"][0]["pools"][0];
    assert_eq!(
        json!([pool["name"], pool["reserved"], pool["in_use"], pool["advice"]]),
        json!(["frame pool", 8 * MIB, null, "FramePool::trim() returns idle frames."])
    );
}

#[test]
fn a_pool_comes_from_the_working_folder_or_the_named_file() {
    let workspace = with_pool();
    assert_eq!(group(&workspace.json(), 8 * MIB)["verdict"], "reachable");
    std::fs::write(workspace.path("gpuleak.toml"), VERSION_1).unwrap();
    assert_recognised(&workspace.json());

    std::fs::rename(workspace.path("gpuleak.toml"), workspace.path("other.toml")).unwrap();
    std::fs::write(workspace.path("gpuleak.toml"), "not read").unwrap();
    let output = workspace.gpuleak(&["report", "out", "--format", "json", "--config", "other.toml"]);
    assert_recognised(&serde_json::from_str(&output.stdout).unwrap());
}

#[test]
fn it_reads_the_same_however_it_was_saved_or_typed() {
    let workspace = with_pool();
    for text in [
        VERSION_1.replace('\n', "\r\n"),
        VERSION_1.replace("frame pool", "frame\u{a0}pool"),
        format!("\u{feff}{VERSION_1}"),
        VERSION_1.replace('\n', " \t\n  ").replace('"', "  \"  "),
        VERSION_1.replace("Pool::grow", "Pool<float>::grow(unsigned long) const").replace("device", "Device"),
    ] {
        std::fs::write(workspace.path("gpuleak.toml"), text).unwrap();
        assert_recognised(&workspace.json());
    }
}

#[test]
fn a_mistake_gets_its_file_and_line() {
    let workspace = with_pool();
    let changed = |old, new| VERSION_1.replace(old, new).into_bytes();
    for (bytes, message) in [
        (changed("version = 1", ""), "1: the file must begin with `version = 1`"),
        (changed("version = 1", "version = 2\nnovelty = 1"), "2: this gpuleak reads version 1, not 2"),
        (changed("refill", "refil"), "6: unknown field `refil`"),
        (changed("\"frame pool\"", "frame pool"), "5: "),
        (changed("frame pool", " "), "5: a pool's name can't be empty"),
        (changed("\"device\"", "\"gpu\""), "8: `gpu` is no kind of memory"),
        (changed("video::FramePool::grow", "*"), "6: `*` names no function"),
        (changed("advice", "[[pool]]\nname = 'frame pool'\nadvice"), "10: there is already a pool named"),
        (changed("advice", "[[pool]]\nname = 'idle'\n#"), "10: the pool `idle` needs `refill`"),
        (b"version = 1\n# caf\xe9\n".into(), "2: this is not UTF-8"),
    ] {
        std::fs::write(workspace.path("gpuleak.toml"), bytes).unwrap();
        let output = workspace.gpuleak(&["check", "out"]);
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, &format!("gpuleak.toml:{message}"));
    }
}

#[test]
fn no_program_is_started_without_its_configuration() {
    let workspace = Workspace::new();
    let output = workspace.gpuleak(&["run", "--config", "missing.toml", "--", "touch", "started"]);
    assert_eq!(output.status, 2);
    assert_has(&output.stderr, "cannot read the configuration missing.toml");
    assert!(!workspace.path("started").exists());
}
