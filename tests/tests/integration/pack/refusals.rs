//! What `gpuleak pack` won't do, and packs that can't be read.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gpuleak_tests::Program;

use super::{LOSER, Scratch};

fn with_trace() -> (Scratch, Program) {
    let (scratch, program) = (Scratch::new(), Program::from_text("loser.c", LOSER));
    scratch.record(&program, "out", &[]);
    scratch.shell("mv out/* out/a.gpuleak", &program);
    (scratch, program)
}

#[test]
fn nothing_is_overwritten_or_left_half_written() {
    let (scratch, program) = with_trace();
    let read = |name: &str| fs::read(scratch.path().join(name)).unwrap();
    let trace = read("out/a.gpuleak");
    scratch.shell(
        "ln -s out/a.gpuleak link; head -c 600 out/a.gpuleak > cut; mkfifo pipe; echo text > notes",
        &program,
    );
    for output in ["out/a.gpuleak", "link", "cut"] {
        scratch.refuse(&format!("pack out -o {output}"), "is a trace, and the pack would overwrite it");
    }
    scratch.refuse("pack out -o out", "is a folder");
    scratch.refuse("pack out -o pipe", "is no regular file");
    scratch.refuse("pack out notes -o notes", "one of the files to pack");
    scratch.refuse("pack out -o nowhere/run.pack", "cannot write to nowhere/run.pack");

    scratch.succeed("pack out -o run.pack");
    let pack = read("run.pack");
    assert_eq!(scratch.path().join("run.pack").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    scratch.refuse("pack out typo -o run.pack", "typo: no such file");
    scratch.refuse("pack out notes -o run.pack", "notes: not a gpuleak trace");
    scratch.refuse("pack cut -o run.pack", "no pack was written");
    scratch.refuse("report out -o run.pack", "would overwrite it");
    scratch.refuse("baseline out -o run.pack", "would overwrite it");
    assert_eq!((read("out/a.gpuleak"), read("run.pack")), (trace, pack));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 6, "a draft was left");
}

#[test]
fn a_trace_that_could_not_be_packed_is_not_forgotten() {
    let (scratch, program) = with_trace();
    scratch.shell("head -c 600 out/a.gpuleak > out/cut.gpuleak", &program);
    let before = scratch.gpuleak("check out");
    scratch.refuse("pack out -o run.pack", "without 1 that can't be read");
    scratch.refuse("pack run.pack -o again.pack", "out/cut.gpuleak: truncated");
    let after = scratch.gpuleak("check again.pack");
    assert_eq!((after.status.code(), after.stdout, after.stderr), (Some(2), before.stdout, before.stderr));
}

#[test]
fn a_newer_cut_or_joined_pack_is_refused_by_name() {
    let (scratch, _program) = with_trace();
    scratch.succeed("pack out -o run.pack");
    let whole = fs::read(scratch.path().join("run.pack")).unwrap();
    for (bytes, words) in [
        (
            [&whole[..8], &[2], &whole[9..]].concat(),
            "bad.pack: a pack of format version 2, by a newer gpuleak",
        ),
        (whole[..whole.len() - 1].into(), "bad.pack: truncated"),
        (whole.repeat(2), "bad.pack: damaged: the pack goes on past its end"),
        ([&whole[..50], &[!whole[50]], &whole[51..]].concat(), "out/a.gpuleak fails its checksum"),
    ] {
        fs::write(scratch.path().join("bad.pack"), bytes).unwrap();
        for command in ["report bad.pack", "check bad.pack", "pack bad.pack -o new.pack"] {
            scratch.refuse(command, words);
        }
    }
}
