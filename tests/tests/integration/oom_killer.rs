//! The kernel's out-of-memory killer, against stand-ins for a cgroup's files.

use std::process::Command;

use gpuleak_tests::{Program, finish, release};

/// Does what the killer would: raises the count in either version's file, and then sends `SIGKILL`.
const VICTIM: &str = r#"
#include "case.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
void *kept[200];
FRAME void fill(void) { memset(kept[0] = malloc(48 << 20), 1, 48 << 20); }
int main(int argc, char **argv) {
  if (is(argv, "worker") && fork()) return wait(NULL) > 0;
  if (is(argv, "leak")) for (int i = 0; i < 200; i++) memset(kept[i] = malloc(256 << 10), 1, 256 << 10);
  else if (!is(argv, "small")) fill();
  char text[] = "oom_kill_disable 0\noom_kill 4\n";
  for (int i = 2; i < argc; i++) {
    int file = open(argv[i], O_WRONLY);
    REQUIRE(write(file, text, sizeof text - 1) > 0);
  }
  if (!is(argv, "survives")) raise(SIGKILL);
  return 1;
}"#;

/// The mount is in a namespace of its own, so it goes with the process.
const MOCK: &str = "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory \
    && echo 'oom_kill 3' | tee memory.events >memory/memory.oom_control \
    && echo 67108864 | tee memory.max >memory/memory.limit_in_bytes && cd - >/dev/null && exec \"$@\"";
const COUNTS: [&str; 2] = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

#[test]
#[cfg_attr(lacks = "namespaces", ignore = "needs permission to unshare")]
fn only_a_kill_that_the_cgroup_counted_is_out_of_memory() {
    let program = Program::from_text("victim.c", VICTIM);
    let report = |mode: &str, counts: &[&str]| {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", MOCK, "sh"]).arg(release().join("gpuleak"));
        command.args(["run", "--"]).arg(program.path()).arg(mode).args(counts).current_dir(program.folder());
        let text = finish(&mut command).stderr;
        assert!(text.starts_with("gpuleak: "), "{text}");
        text.lines().take(3).map(String::from).collect::<Vec<_>>()
    };
    for (mode, who, why) in [
        ("leak", "The program", "a leak"),
        ("large", "The program", "one large request, for 48.0 MiB at fill victim.c:"),
        ("worker", "program (pid ", "one large request"),
        ("small", "The program", "other processes"),
    ] {
        let lines = report(mode, &COUNTS);
        assert!(lines[0].contains(", out of memory: "), "{mode}: {lines:?}");
        assert!(
            lines[1].ends_with("the kernel killed it. Its cgroup's limit is 64.0 MiB."),
            "{mode}: {lines:?}"
        );
        assert!(lines[1].contains(who) && lines[2].contains(why), "{mode}: {lines:?}");
    }
    for (mode, counts) in [("large", &[][..]), ("survives", &COUNTS)] {
        let lines = report(mode, counts);
        assert!(!lines.concat().contains("out of memory"), "{mode}: {lines:?}");
    }
}
