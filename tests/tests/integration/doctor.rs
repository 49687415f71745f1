//! `gpuleak doctor`

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};

use gpuleak_tests::{Program, finish, gpuleak};

fn built_with(flags: &str) -> Program {
    Program::from_text("idle.c", &format!("// build: {flags}\n// run:\nint main(void) {{ return 0; }}"))
}

fn assert_says(command: &mut std::process::Command, status: i32, text: &str) {
    let ended = finish(command);
    assert_eq!(ended.status.code(), Some(status), "{ended:?}");
    assert!(format!("{}{}", ended.stdout, ended.stderr).contains(text), "no {text:?} in {ended:?}");
}

#[test]
fn an_ordinary_program_can_be_traced() {
    let program = built_with("-g");
    let files = || fs::read_dir(program.folder()).unwrap().count();
    let before = files();
    assert_says(&mut program.under(&["doctor"]), 0, "has debug information");
    assert_says(gpuleak().arg("doctor").current_dir(program.folder()), 0, "A trial run was traced");
    assert_eq!(files(), before, "the trial run left something behind");
    assert_says(gpuleak().args(["doctor", "--", "no-such-program"]), 2, "no-such-program");
}

#[test]
fn what_would_be_missed_is_named() {
    assert_says(&mut built_with("-static").under(&["doctor"]), 1, "statically linked");
    assert_says(&mut built_with("-s").under(&["doctor"]), 0, "no debug information");
    assert_says(&mut Program::from_file("hazards/own_malloc.c").under(&["doctor"]), 1, "malloc of its own");
    assert_says(
        &mut Program::from_file("hazards/own_operators.cc").under(&["doctor"]),
        0,
        "own operator new",
    );
    assert_says(&mut Program::from_file("cuda/reset.cu").under(&["doctor"]), 0, "libcuda.so.1 loads");
}

#[test]
fn a_script_is_judged_by_its_interpreter() {
    let program = built_with("-static");
    let (script, path) = (program.folder().join("script"), program.path());
    for (line, status, text) in [
        (format!("#!{}", path.display()), 1, "statically linked"),
        (format!("#! /usr/bin/env -S A=b {} -x", path.display()), 1, "statically linked"),
        (format!("#!{}", script.display()), 2, "too many"),
    ] {
        fs::write(&script, line + "\n").unwrap();
        fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
        assert_says(
            gpuleak().args(["doctor", "--"]).arg(&script).current_dir(program.folder()),
            status,
            text,
        );
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_setuid_program_is_refused() {
    let program = built_with("-g");
    for (owner, status, text) in [(0, 0, "can be traced"), (65534, 1, "setuid")] {
        chown(program.path(), Some(owner), None).unwrap();
        fs::set_permissions(program.path(), Permissions::from_mode(0o4755)).unwrap();
        assert_says(&mut program.under(&["doctor"]), status, text);
    }
}

#[test]
fn an_unwritable_folder_is_found() {
    assert_says(gpuleak().arg("doctor").env("GPULEAK_OUT", "/dev/null/traces"), 1, "can't be written");
}
