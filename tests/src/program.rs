//! Compiles a program, runs it under the shim and reads its report.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Ended, finish};
use crate::product::{command, gpuleak, programs, runner, shim};

/// A compiled program, in a temporary folder of its own. It is built as the first case in its
/// header says, and a `.cu` file gets the double.
pub struct Program {
    folder: TempDir,
    words: Vec<String>,
    variables: Vec<(String, String)>,
}

impl Program {
    /// Builds a file under `tests/programs`, such as `host/threads.cc`.
    pub fn from_file(name: &str) -> Self {
        Self::build(&programs().join(name), temporary_folder())
    }

    /// Builds `text`, which may include `case.h`, in the language of `name`'s extension.
    pub fn from_text(name: &str, text: &str) -> Self {
        let folder = temporary_folder();
        let source = folder.path().join(name);
        std::fs::write(&source, text).expect("a writable temporary folder");
        Self::build(&source, folder)
    }

    fn build(source: &Path, folder: TempDir) -> Self {
        let built = finish(runner().arg("--build").arg(folder.path()).arg(source));
        assert!(built.status.success(), "{}: {}{}", source.display(), built.stdout, built.stderr);
        let mut answer: Value = serde_json::from_str(&built.stdout).expect("the runner's JSON");
        let words = serde_json::from_value(answer["command"].take()).expect("a list of words");
        let variables = answer["variables"].as_object().expect("a map").iter();
        let variables = variables.map(|(name, value)| (name.clone(), value.as_str().expect("text").into()));
        Program { folder, words, variables: variables.collect() }
    }

    /// The executable, or the script.
    pub fn path(&self) -> PathBuf {
        self.words.last().expect("a command has a word").into()
    }

    /// The folder that it runs in.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The program without the shim.
    pub fn plain(&self) -> Command {
        let mut plain = command(&self.words[0]);
        plain.args(&self.words[1..]).envs(self.variables.clone()).current_dir(self.folder());
        plain
    }

    /// The program with the shim in `LD_PRELOAD`. It records into `gpuleak-out` in its folder.
    pub fn preloaded(&self) -> Command {
        let mut preloaded = self.plain();
        preloaded.env("LD_PRELOAD", shim());
        preloaded
    }

    /// `gpuleak ARGUMENTS -- PROGRAM`, to which the program's own arguments can be added.
    pub fn under(&self, arguments: &[&str]) -> Command {
        let mut under = gpuleak();
        under.args(arguments).arg("--").args(&self.words);
        under.envs(self.variables.clone()).current_dir(self.folder());
        under
    }

    /// Runs it preloaded, recording into a new folder.
    pub fn trace(&self, arguments: &[&str]) -> Traced {
        Traced::record(self.preloaded().args(arguments))
    }
}

/// A finished run and its traces. Reports have names only while the [`Program`] lives.
pub struct Traced {
    pub ended: Ended,
    traces: TempDir,
}

impl Traced {
    /// Runs a command that has the shim preloaded, recording into a new folder.
    pub fn record(preloaded: &mut Command) -> Self {
        let traces = temporary_folder();
        Traced { ended: finish(preloaded.env("GPULEAK_OUT", traces.path())), traces }
    }

    pub fn folder(&self) -> &Path {
        self.traces.path()
    }

    /// The trace files, sorted by name.
    pub fn files(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.folder()).expect("the folder of traces");
        let mut files: Vec<_> = entries.map(|entry| entry.expect("an entry").path()).collect();
        files.retain(|file| file.extension().is_some_and(|found| found == gpuleak_format::EXTENSION));
        files.sort();
        files
    }

    pub fn text(&self) -> String {
        self.report(&[])
    }

    /// With every group.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.report(&["--format=json", "--all"])).expect("a JSON report")
    }

    fn report(&self, options: &[&str]) -> String {
        let report = finish(gpuleak().arg("report").arg(self.folder()).args(options));
        assert!(report.status.success(), "no report: {}\nof: {:?}", report.stderr, self.ended);
        report.stdout
    }
}

/// The groups with `verdict`, from every process of a JSON report.
pub fn groups<'a>(report: &'a Value, verdict: &str) -> Vec<&'a Value> {
    let processes = report["processes"].as_array().expect("a list of processes");
    let all = processes.iter().flat_map(|process| process["groups"].as_array().expect("a list of groups"));
    all.filter(|group| group["verdict"] == verdict).collect()
}

fn temporary_folder() -> TempDir {
    tempfile::Builder::new().prefix("gpuleak-test-").tempdir().expect("a temporary folder")
}
