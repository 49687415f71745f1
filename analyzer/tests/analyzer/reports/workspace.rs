//! A folder for one test, and `gpuleak` run in it.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::builder::Builder;

pub struct Workspace(TempDir);

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Workspace {
    /// It has the empty folder `out`, for traces.
    pub fn new() -> Workspace {
        let workspace = Workspace(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        std::fs::create_dir(workspace.path("out")).unwrap();
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn trace(&self) -> Builder {
        Builder::new(self.0.path())
    }

    pub fn gpuleak(&self, arguments: &[&str]) -> Output {
        finish(Command::new(env!("CARGO_BIN_EXE_gpuleak")).args(arguments).current_dir(self.0.path()))
    }

    pub fn text(&self) -> String {
        self.gpuleak(&["report", "out"]).stdout
    }

    pub fn json(&self) -> Value {
        let output = self.gpuleak(&["report", "out", "--format", "json"]);
        assert_eq!(output.status, 0, "{}", output.stderr);
        serde_json::from_str(&output.stdout).unwrap()
    }
}

pub fn finish(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { status: output.status.code().expect("no signal ends gpuleak"), stdout, stderr }
}

/// The first process's groups.
pub fn groups(report: &Value) -> &[Value] {
    report["processes"][0]["groups"].as_array().unwrap()
}

/// The first process's group of this size. Tests give each group its own.
#[track_caller]
pub fn group(report: &Value, bytes: u64) -> &Value {
    groups(report)
        .iter()
        .find(|group| group["bytes"] == bytes)
        .unwrap_or_else(|| panic!("no {bytes} in {report}"))
}

pub fn functions(item: &Value) -> Vec<&str> {
    item["frames"].as_array().unwrap().iter().map(|frame| frame["function"].as_str().unwrap_or("?")).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
