//! A server with forked workers: marks through its first process, and its metrics.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use gpuleak_tests::{Program, finish, gpuleak};
use serde_json::Value;

/// Its first worker ends at once, and two others each keep 2,000 blocks. All wait for the end of their input.
const SERVER: &str = r#"
#include "case.h"
#include <sys/wait.h>
void *sessions[2000];
FRAME void remember(int request) { sessions[request] = malloc(1024); }
int main(void) {
  char byte;
  for (int worker = 0; worker < 3; worker++) {
    if (fork() == 0) {
      for (int request = 0; request < 2000; request++) remember(request);
      if (worker) REQUIRE(write(1, "\n", 1) == 1 && read(0, &byte, 1) == 0);
      exit(0);
    }
    if (worker == 0) wait(NULL);
  }
  while (wait(NULL) > 0) {}
}"#;

struct Server {
    program: Program,
    first: Child,
}

impl Server {
    fn start() -> Server {
        let program = Program::from_text("server.c", SERVER);
        let mut first = program.preloaded().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(first.stdout.as_mut().unwrap()).lines().take(2).count(), 2);
        Server { program, first }
    }

    fn gpuleak(&self, arguments: &[&str]) -> String {
        let ended = finish(gpuleak().args(arguments).current_dir(self.program.folder()));
        assert!(ended.status.success(), "{ended:?}");
        ended.stdout
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input.
        let _ = self.first.wait();
    }
}

#[test]
fn a_mark_on_the_first_process_reaches_its_workers() {
    let server = Server::start();
    let pid = server.first.id().to_string();
    server.gpuleak(&["mark", "--scan", &pid, "all"]);
    server.gpuleak(&["mark", "--alone", "--scan", &pid, "first"]);
    let report: Value =
        serde_json::from_str(&server.gpuleak(&["report", "gpuleak-out", "--format=json"])).unwrap();
    let running = report["processes"].as_array().unwrap().iter().filter(|each| each["ended"] == "running");
    let labels = |process: &Value| {
        process["marks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|mark| mark["label"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(running.map(labels).collect::<Vec<_>>(), ["all first", "all", "all"]);
    assert!(server.gpuleak(&["top", "--once", "-i", "0.01", &pid]).contains("3 processes running"));
}

#[test]
fn a_scan_is_no_step_for_the_rate() {
    let server = Server::start();
    let pid = server.first.id().to_string();
    let per_mark = || server.gpuleak(&["report", "gpuleak-out", "--warmup=0s"]).matches(" a mark").count();
    server.gpuleak(&["mark", &pid]);
    server.gpuleak(&["mark", "--scan", &pid]);
    assert_eq!(per_mark(), 0);
    server.gpuleak(&["mark", &pid]);
    assert_eq!(per_mark(), 1);
}

#[test]
#[cfg_attr(lacks = "promtool", ignore = "needs promtool")]
fn metrics_add_up_the_running_workers_and_replace_their_file() {
    let server = Server::start();
    let path = server.program.folder().join("gpuleak.prom");
    fs::write(&path, "earlier").unwrap();
    let mut earlier = File::open(&path).unwrap();
    server.gpuleak(&["report", "gpuleak-out", "--format=prometheus", "-o", "gpuleak.prom"]);

    let mut text = String::new();
    earlier.read_to_string(&mut text).unwrap();
    assert_eq!(text, "earlier", "a reader keeps the whole of the file that it has opened");
    assert_eq!(fs::metadata(&path).unwrap().mode(), earlier.metadata().unwrap().mode());

    let metrics = fs::read_to_string(&path).unwrap();
    for line in [
        r#"gpuleak_processes{program="program"} 3"#,
        r#"gpuleak_memory_bytes{program="program",memory="host",verdict="growing"} 4096000"#,
        r#"gpuleak_memory_bytes{program="program",memory="host",verdict="lost"} 0"#,
        r#"gpuleak_leak_bytes{program="program",at="remember server.c:5",memory="host",verdict="growing"} 4096000"#,
    ] {
        assert!(metrics.lines().any(|each| each == line), "{line}\n{metrics}");
    }
    let checked = finish(Command::new("sh").args(["-c", "promtool check metrics <\"$0\""]).arg(&path));
    assert!(checked.status.success(), "{checked:?}");
}
