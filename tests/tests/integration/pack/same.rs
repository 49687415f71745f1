//! A pack gives what its traces gave while their programs were there.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use gpuleak_tests::{Program, groups};

use super::{LOSER, Scratch, losers};

/// Runs each command on the traces, and again on their pack once they and the program are gone.
fn assert_same(program: Program, arguments: &[&str], commands: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    std::fs::write(scratch.path().join("rules"), "{\nr\nMemcheck:Leak\n...\nfun:_Z4losei\n}\n").unwrap();
    scratch.record(&program, "out", arguments);
    let results = |input: &str| -> Vec<_> {
        let ended = commands.iter().map(|command| scratch.gpuleak(&command.replace('%', input)));
        ended.map(|ended| (ended.status.code(), ended.stdout, ended.stderr)).collect()
    };
    let before = results("out");
    assert!(before.iter().all(|(status, stdout, _)| *status != Some(2) && !stdout.is_empty()), "{before:?}");
    let packed = scratch.gpuleak("pack out -o run.pack");
    assert!(packed.status.success() && packed.stderr.lines().count() == 1, "{packed:?}");
    drop(program);
    assert_ne!(results("out"), before, "the program is still there");
    std::fs::remove_dir_all(scratch.path().join("out")).unwrap();
    scratch.succeed("pack run.pack -o again.pack");
    for pack in ["run.pack", "again.pack"] {
        for ((command, after), before) in commands.iter().zip(results(pack)).zip(&before) {
            assert_eq!(&after, before, "{command} of {pack}");
        }
    }
    scratch
}

const REPORTS: [&str; 3] = ["report %", "report --all %", "report --format json %"];

#[test]
fn every_command_reads_a_pack() {
    let others = ["check %", "baseline %", "suppress %", "diff --all % %"];
    let formats = ["junit", "sarif", "markdown", "pprof", "folded", "html"]
        .map(|name| format!("report --format {name} %"));
    let commands = [&REPORTS[..], &others, &formats.each_ref().map(String::as_str)].concat();
    let program = Program::from_text("loser.c", LOSER);
    // The page quotes the source where it finds it, and a pack has none.
    std::fs::remove_file(program.folder().join("loser.c")).unwrap();
    let scratch = assert_same(program, &[], &commands);
    let report = scratch.json("run.pack");
    assert_eq!(losers(&report), ["inlined"]);
    assert!(groups(&report, "reachable").iter().any(|group| group.to_string().contains("\"cache\"")));
}

#[test]
fn children_plugins_pools_devices_and_scripts_come_through() {
    for (name, arguments) in [
        ("host/child_processes.c", &[][..]),
        ("host/unloaded_plugin.c", &[]),
        ("pools/arena_hook.cc", &[]),
        ("cuda/every_memory.cu", &[]),
    ] {
        assert_same(Program::from_file(name), arguments, &REPORTS);
    }
}

#[test]
fn python_frames_keep_their_places_among_the_native_ones() {
    let scratch = Scratch::new();
    let script =
        "import ctypes\ndef lose(_):\n    ctypes.CDLL(None).malloc(999)\nlist(map(lose, range(50)))\n";
    scratch.record(&Program::from_text("lose.py", script), "out", &[]);
    scratch.succeed("pack out -o run.pack");
    let report = scratch.json("run.pack");
    assert!(report == scratch.json("out") && report.to_string().contains("\"lose\""));
}

#[test]
fn settings_apply_after_packing() {
    let source = r#"
#include "case.h"
void *kept[64];
FRAME void lose(int bytes) { USE(malloc(bytes)); }
int main() {
  lose(77);
  for (int i = 0; i < 64; i++) { kept[i] = malloc(1 << 20); USE(kept); mark("step"); usleep(2000); }
}"#;
    let commands = ["report %", "report --warmup 1h %", "report --suppressions rules --format json %"];
    let scratch = assert_same(Program::from_text("grow.cc", source), &[], &commands);
    let counts = |options: &str| {
        let report = scratch.json(&format!("{options}run.pack"));
        ["growing", "suppressed"].map(|verdict| groups(&report, verdict).len())
    };
    assert_eq!(
        [counts(""), counts("--warmup 1h "), counts("--suppressions rules ")],
        [[1, 0], [0, 0], [1, 1]]
    );
}

#[test]
fn a_missing_program_is_still_announced() {
    let scratch = Scratch::new();
    scratch.record(&Program::from_text("loser.c", LOSER), "out", &[]);
    assert!(scratch.gpuleak("pack out -o run.pack").stderr.contains("is missing"));
    let text = scratch.succeed("report run.pack");
    assert!(text.contains("is missing") && text == scratch.succeed("report out"), "{text}");
}

#[test]
fn a_running_process_stays_as_it_was_packed() {
    let source =
        "#include \"case.h\"\nint main() { USE(malloc(5)); puts(\"up\"); fflush(stdout); getchar(); }";
    let (scratch, program) = (Scratch::new(), Program::from_text("waits.c", source));
    let mut command = program.preloaded();
    command.env("GPULEAK_OUT", scratch.path().join("out")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    scratch.succeed("pack out -o early.pack");
    let while_running = scratch.json("early.pack");
    assert!(child.wait().unwrap().success());
    assert_eq!(while_running["processes"][0]["ended"], "running");
    assert_eq!(scratch.json("early.pack"), while_running);
    assert_eq!(scratch.gpuleak("check early.pack").status.code(), Some(3));
    // A later copy of the same process takes its place, in any order.
    scratch.succeed("pack out -o late.pack");
    for inputs in ["early.pack out", "early.pack late.pack", "late.pack early.pack"] {
        assert_eq!(scratch.json(inputs), scratch.json("out"), "{inputs}");
    }
}

#[test]
fn packs_join_each_other_and_traces() {
    let (scratch, program) = (Scratch::new(), Program::from_text("loser.c", LOSER));
    scratch.record(&program, "a", &[]);
    scratch.record(&program, "b", &["second"]);
    let (first, both) = (scratch.json("a"), scratch.json("a b"));
    scratch.shell("mkdir packs", &program);
    scratch.succeed("pack a -o packs/any-name");
    assert_eq!(scratch.json("packs b"), both);
    scratch.succeed("pack b -o packs/b.gpuleak");
    scratch.succeed("pack a -o a/beside.pack");
    assert_eq!(scratch.json("a"), first);
    drop(program);
    scratch.succeed("pack packs -o packs/all.pack");
    assert_eq!((scratch.json("packs"), scratch.json("packs/all.pack")), (both.clone(), both));

    let run = first["processes"][0]["run"].as_str().unwrap();
    scratch.succeed(&format!("pack packs/all.pack --run {run} -o one.pack"));
    assert_eq!(scratch.json(&format!("--run {run} packs/all.pack")), first);
    assert_eq!(scratch.json("one.pack"), first);
    scratch.refuse("report --run 1 packs/all.pack", "holds no trace of the run");
}
