//! Children that can't be traced, and what the gate makes of them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gpuleak_tests::{Ended, Program, Traced, finish, gpuleak};

/// Starts the program in its further arguments, in the way that the first one names. A number is a limit in MiB.
const SUPERVISOR: &str = r#"
#include "case.h"
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
int main(int argc, char **argv) {
  char **words = argv + 2, *none[] = {NULL};
  if (is(argv, "spawn")) {
    posix_spawnp(NULL, words[0], NULL, NULL, words, environ);
  } else if (is(argv, "system")) {
    clearenv();
    return system(words[0]);
  } else if (is(argv, "vfork")) {
    if (vfork() == 0) execvp(words[0], words), _exit(0);
  } else if (fork() == 0) {
    long mib = atol(argv[1]);
    if (mib) setrlimit(RLIMIT_AS, &(struct rlimit){mib << 20, mib << 20});
    if (is(argv, "user") || is(argv, "user_stays")) REQUIRE(setuid(65534) == 0);
    if (is(argv, "user_stays")) USE(malloc(1));
    else execvpe(words[0], words, is(argv, "no_environment") ? none : environ);
    _exit(0);
  }
  wait(NULL);
}"#;

fn check(supervisor: &Program, options: &[&str], how: &str, child: impl AsRef<Path>) -> Ended {
    finish(supervisor.under(&[&["check"], options].concat()).arg(how).arg(child.as_ref()).arg("--version"))
}

#[track_caller]
fn assert_passes(ended: Ended) {
    assert_eq!(ended.status.code(), Some(0), "{ended:?}");
}

#[track_caller]
fn assert_names(ended: Ended, program: impl AsRef<Path>, cause: &str) {
    let words = ended.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    let path = program.as_ref().canonicalize().unwrap();
    assert_eq!(ended.status.code(), Some(3), "{ended:?}");
    assert!(
        words.contains(path.to_str().unwrap()) && words.contains(&format!("was not traced: {cause}")),
        "{words}"
    );
}

fn worker(flags: &str) -> Program {
    Program::from_text("worker.c", &format!("// build: {flags}\nint main(void) {{}}\n"))
}

#[test]
fn a_static_child_is_named_unless_it_is_ignored_or_a_helper() {
    let (supervisor, worker) = (Program::from_text("supervisor.c", SUPERVISOR), worker("-static"));
    for how in ["fork", "vfork", "spawn"] {
        assert_names(check(&supervisor, &[], how, worker.path()), worker.path(), "it is statically linked");
        assert_passes(check(&supervisor, &[], how, "/sbin/ldconfig"));
    }
    let script = worker.folder().join("script");
    fs::write(&script, format!("#!{}\n", worker.path().display())).unwrap();
    fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
    assert_names(check(&supervisor, &[], "fork", &script), &script, "it is statically linked");
    assert_passes(check(&supervisor, &["--ignore-process", "script"], "fork", &script));
}

#[test]
fn a_failed_exec_is_no_process() {
    let (supervisor, worker) = (Program::from_text("supervisor.c", SUPERVISOR), worker("-static"));
    fs::set_permissions(worker.path(), Permissions::from_mode(0o644)).unwrap();
    for how in ["fork", "vfork", "spawn"] {
        assert_passes(check(&supervisor, &[], how, worker.path()));
        assert_passes(check(&supervisor, &[], how, "no-such-program"));
    }
}

#[test]
fn a_limit_is_a_doubt_only_if_it_kept_the_tracer_out() {
    let (supervisor, worker) = (Program::from_text("supervisor.c", SUPERVISOR), worker(""));
    assert_names(check(&supervisor, &[], "4", worker.path()), worker.path(), "it has a limit");
    assert_passes(check(&supervisor, &[], "1000000", worker.path()));
}

#[test]
fn no_limit_lets_a_leaking_child_pass() {
    let supervisor = Program::from_text("supervisor.c", SUPERVISOR);
    let worker = Program::from_text(
        "worker.c",
        "#include \"case.h\"\nint main(void) { for (int i = 0; i < 99; i++) USE(malloc(9)); }",
    );
    for mib in (4..=40).step_by(2) {
        let ended = check(&supervisor, &[], &mib.to_string(), worker.path());
        assert!(matches!(ended.status.code(), Some(1 | 3)), "{mib} MiB: {ended:?}");
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn another_users_child_is_named() {
    let (supervisor, worker) = (Program::from_text("supervisor.c", SUPERVISOR), worker(""));
    fs::set_permissions(worker.folder(), Permissions::from_mode(0o755)).unwrap();
    assert_names(check(&supervisor, &[], "user", worker.path()), worker.path(), "it can't write");
    assert_names(check(&supervisor, &[], "user_stays", ""), supervisor.path(), "it can't write");
    assert_passes(check(&supervisor, &[], "user", "/bin/true"));

    std::os::unix::fs::chown(worker.path(), Some(65534), None).unwrap();
    fs::set_permissions(worker.path(), Permissions::from_mode(0o4755)).unwrap();
    assert_names(check(&supervisor, &[], "fork", worker.path()), worker.path(), "it changes its user");
}

#[test]
fn without_the_launcher_a_childs_environment_is_its_own() {
    let supervisor = Program::from_text("supervisor.c", SUPERVISOR);
    let checked = |traced: &Traced| finish(gpuleak().arg("check").arg(traced.folder()));
    let traced = supervisor.trace(&["no_environment", "/usr/bin/env"]);
    assert_eq!(traced.ended.stdout, "");
    assert_names(checked(&traced), "/usr/bin/env", "its environment lacks");
    assert_names(checked(&supervisor.trace(&["system", "true"])), "/bin/sh", "its environment lacks");
    assert_passes(checked(&supervisor.trace(&["no_environment", "/bin/true"])));

    let packed = supervisor.folder().join("run.pack");
    assert_passes(finish(gpuleak().arg("pack").arg(traced.folder()).arg("-o").arg(&packed)));
    assert_names(finish(gpuleak().arg("check").arg(packed)), "/usr/bin/env", "its environment lacks");
}

#[test]
fn following_can_be_turned_off() {
    let supervisor = Program::from_text("supervisor.c", SUPERVISOR);
    let run = |follow| {
        finish(
            supervisor.under(&["run"]).env("GPULEAK_FOLLOW", follow).args(["no_environment", "/usr/bin/env"]),
        )
    };
    assert!(run("").stdout.contains("libgpuleak.so"));
    assert_eq!(run("0").stdout, "");
}
