//! The formats for CI say what the gate says.

use std::process::Command;

use gpuleak_tests::{Program, finish, gpuleak};
use serde_json::Value;

use super::readers::{validate_junit, validate_sarif};
use super::runs::{self, FORMATS, HOST, Written};

/// JUnit's failures, errors and skipped tests.
fn tallies(written: &Written) -> [usize; 3] {
    let xml = written.text("junit");
    ["<failure ", "<error ", "<skipped "].map(|tag| xml.matches(tag).count())
}

/// Such as `lost:error`, for each result.
fn levels(written: &Written) -> Vec<String> {
    let level = |result: &Value| {
        format!("{}:{}", result["ruleId"].as_str().unwrap(), result["level"].as_str().unwrap())
    };
    written.results().iter().map(level).collect()
}

/// The check of a trace of a process that was killed.
fn inconclusive(program: &Program) -> Written {
    let traced = program.trace(&["killed"]);
    Written::by(&FORMATS, |write| {
        let mut check = gpuleak();
        check.arg("check").args(write).arg(traced.folder());
        check
    })
}

#[test]
fn every_format_agrees_with_the_status() {
    let program = runs::host();
    let check = |mode| Written::check(&program, &[], mode);
    for (written, status, junit, sarif, heading, class) in [
        (check(Some("clean")), 0, [0, 0, 0], &[][..], "✅ gpuleak: no leaks", "passed"),
        (check(None), 1, [1, 0, 0], &["lost:error"], "❌ gpuleak: 1 leak", "failed"),
        (
            check(Some("fails")),
            4,
            [0, 1, 0],
            &["program-failed:error"],
            "❌ gpuleak: the program failed",
            "failed",
        ),
        (
            inconclusive(&program),
            3,
            [0, 1, 0],
            &["inconclusive:error"],
            "⚠️ gpuleak: inconclusive",
            "inconclusive",
        ),
    ] {
        assert_eq!((written.status(), tallies(&written)), (status, junit));
        assert_eq!(levels(&written), sarif);
        assert!(written.text("markdown").starts_with(&format!("## {heading}\n")), "{heading}");
        assert!(written.text("html").contains(&format!("<header class=\"card {class}\">")), "{class}");
        let run = &written.json("sarif")["runs"][0];
        assert_eq!(run["invocations"][0]["executionSuccessful"], status != 3);
        assert_eq!(written.text("folded").starts_with("inconclusive;"), status == 3);
        assert_eq!(written.text("folded").contains(";main;keep 500\n"), status == 3);
    }
    let run = Written::by(&["junit"], |write| program.under(&[&["run"], write].concat()));
    assert_eq!((run.status(), tallies(&run)), (0, [1, 0, 0]));
}

#[test]
fn the_files_follow_the_policy() {
    let program = runs::host();
    let old = program.trace(&[]);
    let baseline =
        finish(gpuleak().arg("baseline").arg(old.folder()).arg("-o").arg(program.folder().join("old.json")));
    assert!(baseline.status.success());
    for (options, mode, status, junit, sarif, words) in [
        ("--baseline=old.json", None, 0, [0, 0, 1], &["lost:note"][..], "| in the baseline |"),
        ("--baseline=old.json", Some("more"), 1, [1, 0, 1], &["lost:error", "lost:note"], "new: lost host"),
        ("--budget=host=2k", Some("more"), 0, [0, 0, 2], &["lost:note"; 2], "| within the budget |"),
        ("--budget=host=1010", Some("more"), 1, [2, 0, 0], &["lost:error"; 2], "over the budget"),
        ("--fail-on=growing", None, 0, [0, 0, 1], &["lost:note"], "| not named by --fail-on |"),
        ("--fail-on=leaks", Some("mismatch"), 0, [0, 0, 1], &["mismatched-free:warning"], "no leaks"),
        ("--fail-on=failures", Some("mismatch"), 1, [1, 0, 0], &["mismatched-free:error"], "| **fails** |"),
        ("--fail-on=reachable", Some("clean"), 1, [1, 0, 0], &["reachable:error"], "`keep host.cc:7`"),
        ("--only-process=other", None, 3, [0, 1, 1], &["inconclusive:error", "lost:note"], "doesn't count"),
    ] {
        let written = Written::check(&program, &[options], mode);
        assert_eq!((written.status(), tallies(&written)), (status, junit), "{options}");
        assert_eq!(levels(&written), sarif, "{options}");
        assert!(written.text("markdown").contains(words), "{options}: {}", written.text("markdown"));
    }
}

fn untraced() -> Written {
    Written::check(&Program::from_text("static.c", "// build: -static\nint main(void) {}"), &[], None)
}

#[test]
#[cfg_attr(lacks = "go", ignore = "needs Go")]
fn nothing_traced_is_no_pass() {
    let written = untraced();
    assert_eq!((written.status(), tallies(&written)), (3, [0, 1, 0]));
    for format in FORMATS.into_iter().filter(|&format| format != "pprof") {
        assert!(written.text(format).contains("Nothing was traced"), "{format}");
    }
    let comments = super::readers::pprof(&["-comments"], &written.path("pprof"));
    assert!(comments.starts_with("gpuleak: inconclusive\n"), "{comments}");
}

#[test]
fn a_rebuild_keeps_names_and_fingerprints() {
    let [old, new] = [HOST.into(), format!("\n\n{}", HOST.replace("(24)", "(2400)"))]
        .map(|text: String| Written::check(&Program::from_text("host.cc", &text), &[], Some("more")));
    let (mut before, after) = (old.results(), new.results());
    before.reverse();
    assert_ne!(before[0]["partialFingerprints"], before[1]["partialFingerprints"]);
    for ((before, after), line) in before.iter().zip(&after).zip([8, 7]) {
        assert_eq!(before["partialFingerprints"], after["partialFingerprints"]);
        // GitHub's upload warns of a `primaryLocationLineHash` that it didn't compute.
        assert!(after["partialFingerprints"].as_object().unwrap().keys().eq(["gpuleak/v1"]), "{after}");
        let place = &after["locations"][0]["physicalLocation"];
        assert_eq!(
            (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
            (&"host.cc".into(), &line.into())
        );
    }
    let name = r#"<testcase name="lost host from malloc in small &lt; main""#;
    assert!(old.text("junit").contains(name) && new.text("junit").contains(name));
}

#[test]
fn a_bad_destination_stops_the_run_before_it_starts() {
    let program = runs::host();
    let traced = program.trace(&[]);
    let trace = traced.files().remove(0);
    let before = std::fs::read(&trace).unwrap();
    for (options, words) in [
        (vec!["junit".into()], "FORMAT=FILE"),
        (vec!["xml=a".into()], "those are text, json, junit"),
        (vec!["junit=.".into()], "cannot write to ."),
        (vec!["junit=host.cc/a".into()], "cannot write to host.cc/a"),
        (vec!["junit=a".into(), "sarif=./a".into()], "twice"),
        (vec![format!("html={}", trace.display())], "is a trace"),
    ] {
        let options: Vec<String> = options.iter().map(|option| format!("--write={option}")).collect();
        let ended = finish(
            gpuleak().current_dir(program.folder()).arg("check").args(options).args(["--", "echo", "ran"]),
        );
        assert!(
            ended.status.code() == Some(2) && ended.stdout.is_empty() && ended.stderr.contains(words),
            "{ended:?}"
        );
    }
    assert!(std::fs::read(&trace).unwrap() == before && !program.folder().join("a").exists());
}

#[test]
fn a_file_that_fails_is_no_pass_and_spares_the_others() {
    let program = runs::host();
    let options = ["check", "--write=html=/dev/full", "--write=junit=new/folder/a=b.xml"];
    let ended = finish(program.under(&options).arg("clean"));
    assert!(
        ended.status.code() == Some(2) && ended.stderr.contains("cannot write to /dev/full"),
        "{ended:?}"
    );
    assert!(program.folder().join("new/folder/a=b.xml").is_file());
    assert_eq!(finish(&mut program.under(&options)).status.code(), Some(1));

    let traced = program.trace(&[]);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 4; exec "$@""#, "sh"]).arg(gpuleak().get_program());
    let ended = finish(
        limited
            .args(["report", "--format=html", "-o", "cut.html"])
            .arg(traced.folder())
            .current_dir(program.folder()),
    );
    assert!(ended.status.code() == Some(2) && !program.folder().join("cut.html").exists(), "{ended:?}");
}

#[test]
fn ranks_are_named() {
    let program = runs::host();
    for rank in 0..4 {
        let mut command = program.preloaded();
        command.envs([
            ("SLURM_JOB_ID", "81"),
            ("SLURM_STEP_ID", "0"),
            ("SLURM_NTASKS", "4"),
            ("SLURM_STEP_NUM_TASKS", "4"),
        ]);
        assert!(
            finish(command.env("SLURM_PROCID", rank.to_string()).args((rank != 2).then_some("clean")))
                .status
                .success()
        );
    }
    let written = Written::by(&FORMATS, |write| {
        let mut check = gpuleak();
        check.arg("check").args(write).arg(program.folder().join("gpuleak-out"));
        check
    });
    assert_eq!(written.results()[0]["properties"]["ranks"], "rank 2");
    for (format, words) in [
        ("junit", "host.cc:5, in rank 2"),
        ("markdown", "(4 ranks, Slurm job 81.0)"),
        ("markdown", "Rank 2 differs"),
        ("html", "Rank 2 differs"),
        ("html", "<span class=\"tag\">rank 2</span>"),
    ] {
        assert!(written.text(format).contains(words), "{format} lacks {words}: {}", written.text("text"));
    }
}

#[test]
fn many_leaks_stay_within_the_readers_limits() {
    let written = runs::many_lines(6000, &["junit", "sarif", "markdown"]);
    let (markdown, sarif, results) = (written.text("markdown"), written.text("sarif"), written.results());
    assert!(markdown.len() < 1 << 20 && markdown.contains("and 5950 more findings"));
    assert!(sarif.len() < 10_000_000 && (1000..=5000).contains(&results.len()));
    assert!(sarif.contains(&format!("small: {} results", 6000 - results.len())));
    let fingerprints = results.iter().map(|result| result["partialFingerprints"].to_string());
    assert_eq!(fingerprints.collect::<std::collections::BTreeSet<_>>().len(), results.len());
    assert_eq!(tallies(&written), [1001, 0, 0]);
}

fn varied() -> [Written; 6] {
    let program = runs::host();
    let check = |options, mode| Written::check(&program, options, Some(mode));
    [
        runs::gpu(),
        check(&[], "clean"),
        check(&[], "killed"),
        check(&["--budget=host=2k"], "more"),
        untraced(),
        super::hostile::run(),
    ]
}

#[test]
#[cfg_attr(lacks = "sarif", ignore = "needs Python's jsonschema and GPULEAK_REPORT_SCHEMAS")]
fn sarif_meets_its_schema() {
    varied().iter().for_each(|written| validate_sarif(&written.path("sarif")));
}

#[test]
#[cfg_attr(lacks = "junit", ignore = "needs xmllint and GPULEAK_REPORT_SCHEMAS")]
fn junit_meets_its_schema() {
    varied().iter().for_each(|written| validate_junit(&written.path("junit")));
}
