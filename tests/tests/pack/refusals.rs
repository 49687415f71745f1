//! What `gpuleak pack` won't do, and packs that can't be read.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gpuleak_tests::Program;

use crate::{Desk, LOSER};

fn with_trace() -> (Desk, Program) {
    let (desk, program) = (Desk::new(), Program::from_text("loser.c", LOSER));
    desk.record(&program, "out", &[]);
    desk.shell("mv out/* out/a.gpuleak", &program);
    (desk, program)
}

#[test]
fn nothing_is_overwritten_or_left_half_written() {
    let (desk, program) = with_trace();
    let read = |name: &str| fs::read(desk.path().join(name)).unwrap();
    let trace = read("out/a.gpuleak");
    desk.shell(
        "ln -s out/a.gpuleak link; head -c 600 out/a.gpuleak > cut; mkfifo pipe; echo text > notes",
        &program,
    );
    for output in ["out/a.gpuleak", "link", "cut"] {
        desk.refuse(&format!("pack out -o {output}"), "is a trace, and the pack would overwrite it");
    }
    desk.refuse("pack out -o out", "is a folder");
    desk.refuse("pack out -o pipe", "is no regular file");
    desk.refuse("pack out notes -o notes", "one of the files to pack");
    desk.refuse("pack out -o nowhere/run.pack", "cannot write to nowhere/run.pack");

    desk.succeed("pack out -o run.pack");
    let pack = read("run.pack");
    assert_eq!(desk.path().join("run.pack").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    desk.refuse("pack out typo -o run.pack", "typo: no such file");
    desk.refuse("pack out notes -o run.pack", "notes: not a gpuleak trace");
    desk.refuse("pack cut -o run.pack", "no pack was written");
    desk.refuse("report out -o run.pack", "would overwrite it");
    desk.refuse("baseline out -o run.pack", "would overwrite it");
    assert_eq!((read("out/a.gpuleak"), read("run.pack")), (trace, pack));
    assert_eq!(fs::read_dir(desk.path()).unwrap().count(), 6, "a draft was left");
}

#[test]
fn a_trace_that_could_not_be_packed_is_not_forgotten() {
    let (desk, program) = with_trace();
    desk.shell("head -c 600 out/a.gpuleak > out/cut.gpuleak", &program);
    let before = desk.gpuleak("check out");
    desk.refuse("pack out -o run.pack", "without 1 that can't be read");
    desk.refuse("pack run.pack -o again.pack", "out/cut.gpuleak: truncated");
    let after = desk.gpuleak("check again.pack");
    assert_eq!((after.status.code(), after.stdout, after.stderr), (Some(2), before.stdout, before.stderr));
}

#[test]
fn a_newer_cut_or_joined_pack_is_refused_by_name() {
    let (desk, _program) = with_trace();
    desk.succeed("pack out -o run.pack");
    let whole = fs::read(desk.path().join("run.pack")).unwrap();
    for (bytes, words) in [
        (
            [&whole[..8], &[2], &whole[9..]].concat(),
            "bad.pack: a pack of format version 2, by a newer gpuleak",
        ),
        (whole[..whole.len() - 1].into(), "bad.pack: truncated"),
        (whole.repeat(2), "bad.pack: damaged: the pack goes on past its end"),
        ([&whole[..50], &[!whole[50]], &whole[51..]].concat(), "out/a.gpuleak fails its checksum"),
    ] {
        fs::write(desk.path().join("bad.pack"), bytes).unwrap();
        for command in ["report bad.pack", "check bad.pack", "pack bad.pack -o new.pack"] {
            desk.refuse(command, words);
        }
    }
}
