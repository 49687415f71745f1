//! `LD_PRELOAD` alone: where traces go, and what is said about them.

use std::process::Command;

use gpuleak_tests::{Program, finish, gpuleak, release};

const WANDERER: &str = r#"
#include "case.h"
FRAME void lose(void) { USE(malloc(77)); }
int main(int argc, char **argv) {
  lose();
  if (argc > 1) return 0;
  REQUIRE(chdir("/") == 0);
  char command[4200];
  snprintf(command, sizeof command, "%s child", argv[0]);
  REQUIRE(system(command) == 0);
  puts("done");
  return 5;
}"#;

fn wander(settings: &[(&str, &str)]) -> (Program, gpuleak_tests::Ended) {
    let program = Program::from_text("wanderer.c", WANDERER);
    let ended = finish(
        program
            .preloaded()
            .env_remove("GPULEAK_OUT")
            .env_remove("GPULEAK_QUIET")
            .envs(settings.iter().copied()),
    );
    assert_eq!((ended.status.code(), ended.stdout.as_str()), (Some(5), "done\n"), "{ended:?}");
    (program, ended)
}

#[test]
fn the_folder_stays_put_and_only_the_first_process_speaks() {
    let (program, ended) = wander(&[]);
    let folder = program.folder().join("gpuleak-out");
    assert_eq!(ended.stderr.lines().count(), 1, "{ended:?}");
    assert!(ended.stderr.contains(&format!("gpuleak report {}", folder.display())), "{ended:?}");
    let report = finish(gpuleak().arg("report").arg(folder));
    assert!(report.stdout.contains("Leak of 154 bytes in 2 objects allocated from:"), "{report:?}");
}

#[test]
fn it_can_be_quiet_or_print_the_report() {
    assert_eq!(wander(&[("GPULEAK_QUIET", "1"), ("GPULEAK_OUT", "a/b c/d")]).1.stderr, "");
    let (_, ended) = wander(&[("GPULEAK_REPORT", "1")]);
    assert_eq!(ended.stderr.matches("Leak of 154 bytes in 2 objects").count(), 1, "{ended:?}");
}

#[test]
fn the_example_shows_a_leak_a_pool_and_a_held_block() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let ended = finish(
        Command::new(format!("{root}/scripts/demo")).env("CARGO_TARGET_DIR", release().parent().unwrap()),
    );
    assert!(ended.status.success(), "{ended:?}");
    assert_eq!(ended.stderr.matches("\nLeak of ").count(), 1, "{ended:?}");
    for text in ["Leak of 800 bytes in 10 objects", "handle_request", "tensor arena: 8.0 MiB", "4.0 MiB in 1"]
    {
        assert!(ended.stderr.contains(text), "no {text:?} in {}", ended.stderr);
    }
}
