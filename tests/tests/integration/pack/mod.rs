//! Reports after the traced machine is gone: `gpuleak pack`, `--sysroot` and `--debug-dir`.

mod folders;
mod refusals;
mod same;

use std::path::Path;

use gpuleak_tests::{Ended, Program, finish, gpuleak};
use serde_json::Value;
use tempfile::TempDir;

/// Loses a block through an inlined function, and keeps one in a variable.
const LOSER: &str = r#"
#include "case.h"
void *cache;
static inline __attribute__((always_inline)) void inlined(int bytes) { USE(malloc(bytes)); }
FRAME void first(void) { inlined(100); USE(0); }
FRAME void second(void) { inlined(200); USE(0); }
int main(int argc, char **argv) {
  cache = malloc(300);
  if (is(argv, "second")) second(); else first();
}"#;

/// A folder to work in, which outlives the programs.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn record(&self, program: &Program, folder: &str, arguments: &[&str]) {
        let ended = finish(program.preloaded().args(arguments).env("GPULEAK_OUT", self.path().join(folder)));
        assert!(ended.status.success(), "{ended:?}");
    }

    fn gpuleak(&self, arguments: &str) -> Ended {
        finish(gpuleak().args(arguments.split(' ')).current_dir(self.path()))
    }

    fn succeed(&self, arguments: &str) -> String {
        let ended = self.gpuleak(arguments);
        assert!(ended.status.success(), "{arguments}: {ended:?}");
        ended.stdout
    }

    fn refuse(&self, arguments: &str, words: &str) {
        let ended = self.gpuleak(arguments);
        assert!(ended.status.code() == Some(2) && ended.stderr.contains(words), "{arguments}: {ended:?}");
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("report --format json {arguments}"))).unwrap()
    }

    fn shell(&self, script: &str, program: &Program) {
        let mut shell = std::process::Command::new("sh");
        let ended = finish(shell.args(["-ec", script]).env("APP", program.path()).current_dir(self.path()));
        assert!(ended.status.success(), "{script}: {ended:?}");
    }
}

/// The innermost function of each lost group.
fn losers(report: &Value) -> Vec<&str> {
    let lost = gpuleak_tests::groups(report, "lost").into_iter();
    lost.map(|group| group["frames"][0]["function"].as_str().unwrap_or("?")).collect()
}

/// It is of `examples/service.c`.
#[test]
fn version_1_opens() {
    let report = Scratch::new().json(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/version-1.pack"));
    let lost = gpuleak_tests::groups(&report, "lost");
    let frame = &lost.iter().find(|group| group["bytes"] == 800).expect("the example's leak")["frames"][0];
    assert!(frame["file"].as_str().unwrap().ends_with("service.c") && frame["line"].is_u64(), "{frame}");
    assert_eq!(report["processes"][0]["pools"][0]["name"], "tensor arena");
}
