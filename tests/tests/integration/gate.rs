//! What `gpuleak check` lets pass, on real programs.

use gpuleak_tests::{Program, finish, gpuleak};

/// Loses 1,000 bytes, which point to 24 more.
const HOST: &str = r#"
#include "case.h"
#include <signal.h>
FRAME void lose() { void **block = (void **)malloc(1000); *block = malloc(24); USE(block); }
FRAME void wipe() { char stack[8192] = {}; USE(stack); }
int main(int, char **argv) {
  if (!is(argv, "clean")) lose();
  wipe();
  if (is(argv, "mismatch")) { int *one = new int; USE(one); free(one); }
  if (is(argv, "killed")) raise(SIGKILL);
  return is(argv, "fails");
}"#;

const DEVICE: &str = r#"
#include "case.h"
#include <cuda_runtime.h>
FRAME void lose() { void *block; cudaMalloc(&block, 3 << 20); cudaStream_t stream; cudaStreamCreate(&stream); }
FRAME void wipe() { char stack[65536] = {}; USE(stack); }
int main() { lose(); lose(); wipe(); }"#;

/// The status, and the line that says why.
fn check(program: &Program, options: &[&str], mode: &str) -> (i32, String) {
    let ended = finish(program.under(&[&["check"], options].concat()).arg(mode));
    (ended.status.code().unwrap(), ended.stderr.lines().last().unwrap_or_default().into())
}

#[test]
fn only_what_is_named_fails() {
    let program = Program::from_text("host.cc", HOST);
    for (list, mode, status, words) in [
        ("leaks", "", 1, "failed: 2 leaks"),
        ("lost", "", 1, "failed: 1 leak"),
        ("growing,failures", "", 0, "passed: 2 leaks allowed"),
        ("invalid-free", "mismatch", 0, "passed"),
        ("mismatched-free", "mismatch", 1, "failed: 1 mismatched-free call"),
        ("Leaks, failures", "mismatch", 1, "2 leaks; 1 mismatched-free call"),
        ("growing", "fails", 4, "status 1"),
        ("lots", "", 2, ""),
    ] {
        let ended = check(&program, &["--fail-on", list], mode);
        assert!(ended.0 == status && ended.1.contains(words), "{list}: {ended:?}");
    }
}

#[test]
fn a_budget_is_for_the_sum_of_one_kind_of_memory() {
    let program = Program::from_text("host.cc", HOST);
    for (budget, status) in
        [("host=1k", 0), ("host=1kB", 1), ("host = 1023", 1), ("device=1.5 GB", 1), ("1k", 2)]
    {
        assert_eq!(check(&program, &["--budget", budget], "").0, status, "{budget}");
    }
    let program = Program::from_text("device.cu", DEVICE);
    for (budget, status, words) in [
        ("device=6MiB,handle=2", 0, "device: 6.0 MiB is within the budget of 6.0 MiB"),
        ("device=6MB,handle=2", 1, "device: 6.0 MiB is over the budget of 5.7 MiB"),
        ("device=6MiB,handle=1", 1, "handle: 2 is over the budget of 1"),
    ] {
        let ended = check(&program, &["--budget", budget], "");
        assert!(ended.0 == status && ended.1.contains(words), "{budget}: {ended:?}");
    }
}

#[test]
fn a_filter_chooses_processes_and_must_leave_one() {
    let program = Program::from_text("host.cc", HOST);
    std::fs::copy(program.path(), program.folder().join("tool")).unwrap();
    std::fs::copy(program.path(), program.folder().join("server")).unwrap();
    let script = "./tool leaks; ./server clean; ./server killed; true";
    let run = finish(
        gpuleak().args(["run", "--arguments", "--", "sh", "-c", script]).current_dir(program.folder()),
    );
    assert!(run.status.success(), "{run:?}");
    for (options, status) in [
        (&["--ignore-process", "sh"][..], 1),
        (&["--ignore-process", "sh", "--ignore-process", "t??l"], 0),
        (&["--only-process", "server"], 0),
        (&["--only-process", "./tool lea*"], 1),
        (&["--only-process", "server", "--only-process", "renamed"], 3),
        (&["--only-process", "*server killed"], 3),
        (&["--ignore-process", "*"], 3),
    ] {
        let ended =
            finish(gpuleak().args(["check", "gpuleak-out"]).args(options).current_dir(program.folder()));
        assert_eq!(ended.status.code(), Some(status), "{options:?}: {}", ended.stderr);
    }
}

#[test]
fn no_allowance_makes_up_for_missing_evidence() {
    let program = Program::from_text("host.cc", HOST);
    let (whole, killed) = (program.trace(&[]), program.trace(&["killed"]));
    for options in [["--budget", "host=1G"], ["--fail-on", "growing"]] {
        let ended = finish(gpuleak().arg("check").args([whole.folder(), killed.folder()]).args(options));
        assert_eq!(ended.status.code(), Some(3), "{options:?}: {}", ended.stderr);
    }
}

#[test]
fn options_go_before_the_configuration() {
    let program = Program::from_text("host.cc", HOST);
    let configure = |table: &str| {
        let text = format!("\u{feff}version = 1\n\n [check] \n{table}\n").replace('\n', "\r\n");
        std::fs::write(program.folder().join("gpuleak.toml"), text).unwrap();
    };
    configure("fail_on = ['lost', 'failures']\nbudget = { host = 1000, device = '1.5 GB' }");
    assert_eq!(check(&program, &["--budget", "device=0"], "").0, 0);
    assert_eq!(check(&program, &[], "mismatch").0, 1);
    assert_eq!(check(&program, &["--budget", "host=999"], "").0, 1);
    assert_eq!(check(&program, &["--fail-on", "leaks"], "").0, 1);
    configure("only_processes = ['other']");
    assert_eq!(check(&program, &[], "").0, 3);
    for mistake in
        ["fail_on = ['lots']", "fail_on = []", "budget.gpu = 1", "budget.host = '1,5 GB'", "budgets = 1"]
    {
        configure(mistake);
        let ended = check(&program, &[], "");
        assert!(ended.0 == 2 && ended.1.contains("gpuleak.toml:4: "), "{mistake}: {ended:?}");
    }
}
