//! The runs whose reports the tests share.

use std::path::PathBuf;
use std::process::Command;

use gpuleak_tests::{Ended, Program, finish};
use serde_json::Value;
use tempfile::TempDir;

pub const FORMATS: [&str; 8] = ["text", "json", "junit", "sarif", "markdown", "pprof", "folded", "html"];

pub const HOST: &str = r#"
#include "case.h"
#include <signal.h>
void *kept;
FRAME void large() { USE(malloc(1000)); }
FRAME void small() { USE(malloc(24)); }
FRAME void keep() { kept = malloc(500); }
FRAME void wipe() { char stack[8192] = {}; USE(stack); }
int main(int, char **argv) {
  keep();
  if (!argv[1] || is(argv, "more")) large();
  if (is(argv, "more")) small();
  wipe();
  if (is(argv, "mismatch")) { int *one = new int; USE(one); free(one); }
  if (is(argv, "killed")) raise(SIGKILL);
  return is(argv, "fails");
}"#;

const GPU: &str = r#"
#include "case.h"
#include <cuda_runtime.h>
void *weights;
FRAME void load() { cudaMalloc(&weights, 64 << 20); }
FRAME void attend() { void *scores; cudaMalloc(&scores, 6 << 20); }
FRAME void embed() { void *table; cudaMalloc(&table, 2 << 20); }
FRAME void scratch() { void *block; cudaMallocAsync(&block, 1 << 20, 0); mark("pooled"); cudaFreeAsync(block, 0); }
FRAME void wipe() { char stack[65536] = {}; USE(stack); }
int main() {
  load();
  mark("loaded");
  attend(); embed(); scratch();
  void *vast; cudaMalloc(&vast, 1ull << 40);
  wipe();
}"#;

/// Leaks a byte from each of 2^17 stacks, and 1 MiB from `needle`.
const MANY: &str = r#"
#include "case.h"
FRAME void left(int depth);
FRAME void right(int depth);
FRAME void descend(int depth) { if (depth) { left(depth - 1); right(depth - 1); } else USE(malloc(1)); USE(0); }
FRAME void left(int depth) { descend(depth); USE(1); }
FRAME void right(int depth) { descend(depth); USE(2); }
FRAME void needle() { USE(malloc(1 << 20)); }
FRAME void wipe() { char stack[65536] = {}; USE(stack); }
int main() { descend(17); needle(); wipe(); }"#;

/// A run of `gpuleak` that wrote formats with `--write`.
pub struct Written {
    pub ended: Ended,
    folder: TempDir,
}

impl Written {
    /// `command` makes a `gpuleak` command that has the options that it is given.
    pub fn by(formats: &[&str], command: impl FnOnce(&[&str]) -> Command) -> Written {
        let folder = tempfile::tempdir().unwrap();
        let option = |format| format!("--write={format}={}", folder.path().join(format).display());
        let options: Vec<String> = formats.iter().map(option).collect();
        let ended = finish(&mut command(&options.iter().map(String::as_str).collect::<Vec<_>>()));
        Written { ended, folder }
    }

    /// `gpuleak check OPTIONS -- PROGRAM [MODE]`, in every format.
    pub fn check(program: &Program, options: &[&str], mode: Option<&str>) -> Written {
        Written::by(&FORMATS, |write| {
            let mut command = program.under(&[&["check"], options, write].concat());
            command.args(mode);
            command
        })
    }

    pub fn status(&self) -> i32 {
        self.ended.status.code().unwrap()
    }

    pub fn path(&self, format: &str) -> PathBuf {
        self.folder.path().join(format)
    }

    pub fn text(&self, format: &str) -> String {
        std::fs::read_to_string(self.path(format))
            .unwrap_or_else(|error| panic!("{format}: {error}: {:?}", self.ended))
    }

    pub fn json(&self, format: &str) -> Value {
        serde_json::from_str(&self.text(format)).unwrap()
    }

    pub fn results(&self) -> Vec<Value> {
        serde_json::from_value(self.json("sarif")["runs"][0]["results"].take()).unwrap()
    }
}

pub fn gpu() -> Written {
    Written::check(&Program::from_text("model.cu", GPU), &[], None)
}

pub fn many(formats: &[&str]) -> Written {
    let program = Program::from_text("many.cc", MANY);
    Written::by(formats, |write| program.under(&[&["check"], write].concat()))
}

/// It leaks from each of `lines` lines.
pub fn many_lines(lines: usize, formats: &[&str]) -> Written {
    let source = format!(
        "#include \"case.h\"\nFRAME void lose() {{\n{}}}\n\
         FRAME void wipe() {{ char stack[65536] = {{}}; USE(stack); }}\nint main() {{ lose(); wipe(); }}",
        "USE(malloc(1));\n".repeat(lines)
    );
    let program = Program::from_text("lines.cc", &source);
    Written::by(formats, |write| program.under(&[&["check"], write].concat()))
}

pub fn host() -> Program {
    Program::from_text("host.cc", HOST)
}
