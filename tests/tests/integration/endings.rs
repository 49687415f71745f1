//! What the gate makes of each way in which a process ends.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use gpuleak_tests::{Program, Traced, finish, gpuleak, groups, programs, shim};
use serde_json::Value;

fn status(command: &mut Command) -> i32 {
    finish(command).status.code().unwrap()
}

#[test]
fn raising_sigterm_again_after_a_shutdown_is_no_failure() {
    let program = Program::from_file("endings/_shutdown.c");
    for (words, expected) in [
        (&["raise"][..], 0),
        (&["kill"], 0),
        (&["pthread_kill"], 0),
        (&["one_shot"], 0),
        (&["sigwait"], 0),
        (&["raise", "leak"], 1),
        (&["never_arrived"], 4),
        (&["sent_twice"], 4),
    ] {
        assert_eq!(status(program.under(&["check"]).args(words)), expected, "{words:?}");
        assert_eq!(status(program.under(&["run"]).args(words)), 143, "{words:?}");
        let traced = program.trace(words);
        assert_eq!(traced.ended.status.signal(), Some(libc::SIGTERM), "{words:?}");
        assert_eq!(status(gpuleak().arg("check").arg(traced.folder())), expected, "{words:?}");
        for format in ["junit", "sarif"] {
            let report = finish(gpuleak().args(["report", "--format", format]).arg(traced.folder()));
            assert_eq!(report.stdout.contains("SIGTERM"), expected == 4, "{words:?}: {}", report.stdout);
        }
    }
}

#[test]
#[cfg_attr(lacks = "namespaces", ignore = "needs permission to unshare")]
fn the_first_process_of_a_pid_namespace_survives_sigterm() {
    let text = r#"
#include "case.h"
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
int main(int argc, char **argv) {
  int status;
  REQUIRE(argc > 1 || !unshare(CLONE_NEWUSER | CLONE_NEWPID));
  if (argc == 1 && fork()) return wait(&status), status != 0;
  free(strdup("starts a trace"));
  REQUIRE(getpid() == 1 && !kill(1, SIGTERM) && !raise(SIGTERM));
  if (argc == 1) execl("/proc/self/exe", "init", "again", NULL);
  printf("alive");
}"#;
    let ended = Program::from_text("init.c", text).trace(&[]).ended;
    assert!(ended.status.success() && ended.stdout == "alive", "{ended:?}");
}

#[test]
fn only_an_exec_that_happened_and_has_something_to_check_gets_a_final_scan() {
    let text = r#"
#include "case.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
int main(int argc, char **argv) {
  if (is(argv, "end")) return 0;
  if (is(argv, "brief_child") && fork()) return wait(NULL) < 0;
  static void *volatile held;
  held = malloc(10);
  if (is(argv, "fails")) close(open("empty", O_CREAT, 0755)), execl("empty", "empty", NULL), raise(SIGKILL);
  execl("/proc/self/exe", "program", "end", NULL);
}"#;
    let program = Program::from_text("replace.c", text);
    for (mode, ended, checked) in
        [("plain", "exec", true), ("brief_child", "exec", false), ("fails", "unknown", false)]
    {
        let report = program.trace(&[mode]).json();
        let image = report["processes"].as_array().unwrap().iter().find(|each| each["ended"] == ended);
        assert_eq!(image.map(|image| &image["checked"]), Some(&checked.into()), "{mode}: {report}");
    }
}

#[test]
fn a_child_that_outlives_the_program_is_checked_and_goes_on() {
    let program = Program::from_file("endings/_outliving.c");
    assert_eq!(status(Command::new("mkfifo").args(["in", "out"]).current_dir(program.folder())), 0);
    for (mode, expected) in [("idle", 1), ("busy", 1), ("stopped", 0), ("killed", 0)] {
        let ended = finish(program.under(&["check", "-o", mode]).arg(mode));
        let report =
            finish(gpuleak().args(["report", mode, "--format", "json"]).current_dir(program.folder()));
        if mode != "killed" {
            let wake = format!("kill -CONT {} && echo >in && cat out", ended.stdout);
            let answer = finish(Command::new("sh").args(["-c", &wake]).current_dir(program.folder()));
            assert_eq!(answer.stdout, "polled 1", "{mode}: {answer:?}");
        }
        assert_eq!(ended.status.code(), Some(expected), "{mode}: {}", ended.stderr);
        let report: Value = serde_json::from_str(&report.stdout).unwrap();
        let lost: Vec<_> = groups(&report, "lost").iter().map(|group| &group["bytes"]).collect();
        assert_eq!(lost, vec![77; expected as usize], "{mode}");
        assert!(report["processes"][1]["warmup"].is_null(), "{mode}: the check ended warm-up");
    }
}

#[test]
#[cfg_attr(lacks = "go", ignore = "needs Go")]
fn a_go_program_that_calls_c_is_checked_however_it_ends() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(programs().join("endings/_calls_c.go"), folder.path().join("main.go")).unwrap();
    for flags in [&[][..], &["-buildmode=pie", "-ldflags=-s -w"]] {
        let built = Command::new("go").arg("build").args(flags).arg("main.go").current_dir(&folder).output();
        assert!(built.as_ref().unwrap().status.success(), "{built:?}");
        let main = folder.path().join("main");
        for (mode, expected) in [("return", 0), ("many", 0), ("exit", 4), ("panic", 4), ("sigterm", 4)] {
            let check = |words: &[&str]| {
                status(gpuleak().args(["check", "--"]).arg(&main).args(words).current_dir(&folder))
            };
            assert_eq!((check(&[mode]), check(&[mode, "leak"])), (expected, 1), "{flags:?} {mode}");
            let plain = finish(Command::new(&main).arg(mode));
            let traced = Traced::record(Command::new(&main).arg(mode).env("LD_PRELOAD", shim()));
            assert_eq!((traced.ended.status, &traced.ended.stdout), (plain.status, &plain.stdout), "{mode}");
            assert_eq!(traced.json()["processes"][0]["checked"], true, "{flags:?} {mode}");
        }
    }
}
