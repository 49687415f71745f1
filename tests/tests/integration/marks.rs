//! `gpuleak mark`, on processes that are running.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use gpuleak_tests::{Program, Traced, finish, gpuleak, groups};

/// Loses blocks, holds one only in a thread's register, and waits in calls that a signal cuts short.
const SERVICE: &str = r#"
#include "case.h"
#include <poll.h>
#include <pthread.h>
#include <time.h>
FRAME void lose(void) { for (int i = 0; i < 50; i++) USE(malloc(4321)); }
FRAME void *hold(void *unused) {
  void *block = malloc(1234);
  puts("ready"), fflush(stdout);
  struct timespec day = {86400, 0};
  printf("sleep gave %d\n", nanosleep(&day, NULL));
  free(block);
  return unused;
}
int main(int argc, char **argv) {
  pthread_t thread;
  lose();
  pthread_create(&thread, NULL, hold, NULL);
  struct pollfd input = {0, POLLIN, 0};
  if (is(argv, "busy")) while (poll(&input, 1, 0) == 0) { void *block = malloc(8); USE(block); free(block); }
  printf("poll gave %d\n", poll(&input, 1, -1));
}"#;

fn start(program: &Program, mode: &str) -> Child {
    let mut command = program.preloaded();
    command
        .arg(mode)
        .env("GPULEAK_OUT", program.folder().join(mode))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
    child
}

#[test]
fn a_running_process_takes_marks_and_scans_without_noticing() {
    let program = Program::from_text("service.c", SERVICE);
    for mode in ["idle", "busy"] {
        let mut child = start(&program, mode);
        let pid = child.id().to_string();
        for arguments in [&["mark", "--scan", &pid, "first"][..], &["mark", "--scan", &pid, "zweite ✓"]] {
            let ended = finish(gpuleak().args(arguments));
            assert!(ended.status.success(), "{ended:?}");
        }
        let report = finish(gpuleak().args(["report", "--format", "json"]).arg(program.folder().join(mode)));
        let report: serde_json::Value = serde_json::from_str(&report.stdout).unwrap();
        let process = &report["processes"][0];
        assert_eq!(process["ended"], "running");
        let labels: Vec<_> = process["marks"].as_array().unwrap().iter().map(|mark| &mark["label"]).collect();
        assert_eq!(labels, ["first", "zweite ✓"]);
        // A stale copy in a live frame can hide a block or two.
        let lost = groups(&report, "lost");
        let [bytes, objects] = ["bytes", "objects"].map(|field| lost[0][field].as_u64().unwrap());
        assert!(lost.len() == 1 && objects >= 47 && bytes == 4321 * objects, "{mode}: {lost:?}");

        child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        let mut rest = String::new();
        child.stdout.take().unwrap().read_to_string(&mut rest).unwrap();
        assert!(child.wait().unwrap().success());
        assert_eq!(rest, "poll gave 1\n", "{mode}");
    }
}

#[test]
fn a_process_that_a_signal_would_harm_gets_none() {
    let program = Program::from_file("hazards/_unfit_for_signal.c");
    for (mode, options) in [("tiny_stack", &[][..]), ("tiny_stack_scan", &["--scan"]), ("no_return", &[])] {
        let mut child = start(&program, mode);
        let ended = finish(gpuleak().arg("mark").args(options).arg(child.id().to_string()));
        assert!(ended.status.success() && ended.stderr.contains("when it next allocates"), "{ended:?}");
        child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        assert!(child.wait().unwrap().success(), "{mode}");
    }
}

#[test]
fn a_process_that_is_not_traced_is_refused() {
    // The other tests' programs are traced, and descend from this process.
    let ended = finish(gpuleak().args(["mark", "--alone", &std::process::id().to_string()]));
    assert_eq!(ended.status.code(), Some(2));
    assert!(ended.stderr.contains("not being traced"), "{ended:?}");
    let ended = finish(gpuleak().args(["mark", "2147483647"]));
    assert_eq!(ended.status.code(), Some(2));
    assert!(ended.stderr.contains("no such process"), "{ended:?}");
}

#[test]
fn the_header_marks_when_traced_and_is_harmless_when_not() {
    let header = concat!(env!("CARGO_MANIFEST_DIR"), "/../shim/include/gpuleak.h");
    let text = format!(
        "// build: -no-pie -fno-pie -Wall -Wextra -pedantic -Werror\n#include \"{header}\"\n\
         int main(void) {{ for (int i = 0; i < 300; i++) gpuleak_mark(i ? \"step\" : \"warm\"); return dlerror() != 0; }}\n"
    );
    for name in ["marks.c", "marks.cc"] {
        let program = Program::from_text(name, &text);
        assert!(finish(&mut program.plain()).status.success());
        let report = Traced::record(&mut program.preloaded()).json();
        let marks = report["processes"][0]["marks"].as_array().unwrap();
        assert_eq!((&marks[0]["label"], &marks[marks.len() - 1]["label"]), (&"warm".into(), &"step".into()));
    }
}
