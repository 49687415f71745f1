//! A number with separators is never taken for another number, wherever it is given.

use gpuleak_tests::{Ended, Program, Traced, finish, gpuleak};

const LOSES_1200_BYTES: &str = r#"
#include "case.h"
FRAME void lose(void) { USE(malloc(1200)); }
FRAME void wipe(void) { char stack[8192] = {0}; USE(stack); }
int main(void) { lose(), wipe(); }"#;

fn with_table(traced: &Traced, table: &str, command: &str) -> Ended {
    std::fs::write(traced.folder().join("gpuleak.toml"), format!("version = 1\n[check]\n{table}\n")).unwrap();
    finish(gpuleak().args(command.split(' ')).current_dir(traced.folder()))
}

#[test]
fn separators_are_refused_in_options() {
    let program = Program::from_text("leak.c", LOSES_1200_BYTES);
    let traced = program.trace(&[]);
    for command in [
        "check . --budget host=1.500",
        "check . --budget host=1,000",
        "check . --budget device=1,host=1,5MB,pinned=1",
        "check . --budget handle=1.000",
        "check . --tolerance 2,5%",
        "report . --growth-bytes 64.000",
        "report . --growth-blocks 1,000",
        "report . --warmup 1,500ms",
        "report . --rank 1,024",
        "suppress . --leak 1,001",
        "top . --interval 0,5",
        "top . -n 1.000",
        "mark 4.194.305",
    ] {
        let ended = with_table(&traced, "", command);
        assert_eq!(ended.status.code(), Some(2), "{command}: {ended:?}");
        assert!(ended.stderr.contains("without separators"), "{command}: {ended:?}");
    }
}

#[test]
fn separators_are_refused_in_the_configuration() {
    let program = Program::from_text("leak.c", LOSES_1200_BYTES);
    let traced = program.trace(&[]);
    for (table, number) in [
        ("budget.host = 1.500", "1.500"),
        ("budget.host = 2.000", "2.000"),
        ("budget.host = 1,000", "1,000"),
        ("budget.host = 1 000", "1 000"),
        ("budget.host = 1.000.000", "1.000.000"),
        ("budget = { host = 1,000 }", "1,000"),
        ("budget = { device = 1, host = 1,500, handle = 2 }", "1,500"),
        ("budget = { host = '1,5 MB' }", "1,5"),
        ("tolerance = '2,5%'", "2,5"),
    ] {
        let Ended { status, stderr, .. } = with_table(&traced, table, "check .");
        assert_eq!(status.code(), Some(2), "{table}: {stderr}");
        let words = ["gpuleak.toml:3: ", &format!("`{number}`"), "without separators"];
        assert!(words.iter().all(|word| stderr.contains(word)), "{table}: {stderr}");
    }
}

#[test]
fn plain_numbers_count_and_a_doubtful_point_is_mentioned() {
    let program = Program::from_text("leak.c", LOSES_1200_BYTES);
    let traced = program.trace(&[]);
    for (table, options, status, mentioned) in [
        ("", " --budget device=1,host=1500", 0, false),
        ("", " --budget host=1_199,device=1", 1, false),
        ("budget.host = 1_200", "", 0, false),
        ("budget.host = 1.2e3", "", 0, false),
        ("budget.host = '1.25k'", "", 0, false),
        ("budget.host = '1.125k'", "", 1, true),
        ("", " --budget host=1.500kB", 0, true),
    ] {
        let ended = with_table(&traced, table, &format!("check .{options}"));
        let seen = (ended.status.code(), ended.stderr.contains("is read with a decimal point"));
        assert_eq!(seen, (Some(status), mentioned), "{table}{options}: {ended:?}");
    }
}

#[test]
fn the_shim_refuses_them_too() {
    let program = Program::from_text("leak.c", LOSES_1200_BYTES);
    let ended = finish(program.preloaded().env("GPULEAK_DEPTH", "1,000"));
    assert!(ended.status.success() && ended.stderr.contains("without separators; using 512"), "{ended:?}");
}
