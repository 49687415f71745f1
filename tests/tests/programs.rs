//! One test for each program under `tests/programs`, judged by `tests/run.py`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gpuleak_tests::{programs, runner};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// The runner's exit status when it skipped every case.
const NOTHING_RAN: i32 = 77;

fn main() -> ExitCode {
    let mut sources = sources(&programs());
    sources.sort();
    let trials = sources.into_iter().map(|source| {
        let name = source.strip_prefix(programs()).expect("found there").display().to_string();
        Trial::ignorable_test(name, move || judge(&source))
    });
    let mut arguments = Arguments::from_args();
    // As Rust's own harness does.
    let threads = || std::env::var("RUST_TEST_THREADS").ok()?.parse().ok();
    arguments.test_threads = arguments.test_threads.or_else(threads);
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

/// A name that begins with `_` is a part of other programs. The large frameworks are for `scripts/framework-tests`.
fn sources(path: &Path) -> Vec<PathBuf> {
    let is_part = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"));
    if is_part || path.ends_with("large-frameworks") {
        return Vec::new();
    }
    if let Ok(entries) = std::fs::read_dir(path) {
        return entries.flat_map(|entry| sources(&entry.expect("an entry").path())).collect();
    }
    let extension = path.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("c" | "cc" | "cu" | "go" | "py")).then(|| path.to_owned()).into_iter().collect()
}

fn judge(source: &Path) -> Result<Completion, Failed> {
    let output = runner().args(["--jobs", "1", "--limit", "300"]).arg(source).output();
    let output = output.map_err(|error| format!("can't start Python: {error}"))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let skipped = printed.lines().filter(|line| line.starts_with("skipped"));
    match output.status.code() {
        Some(0) => {
            skipped.for_each(|line| eprintln!("{line}"));
            Ok(Completion::Completed)
        }
        Some(NOTHING_RAN) => {
            let reasons: BTreeSet<_> = skipped.filter_map(|line| Some(line.rsplit_once(": ")?.1)).collect();
            Ok(Completion::ignored_with(Vec::from_iter(reasons).join("; ")))
        }
        _ => Err(format!("{printed}{}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}
