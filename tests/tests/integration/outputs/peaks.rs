//! The peak in each format, in `diff` and under a budget. `tests/programs/peaks` checks its figures.

use std::collections::BTreeMap;

use gpuleak_tests::{Program, Traced, finish, gpuleak};
use serde_json::{Value, json};

use super::browser::Browser;
use super::readers::pprof;
use super::runs::Written;

const MIB: u64 = 1 << 20;
const OLD_TRACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/version-1.gpuleak");

/// Its peak on the GPU is 64 + 32 + 600 MiB, or 300 MiB less.
const STEP: &str = r#"#include "case.h"
#include <cuda_runtime.h>
void *weights;
FRAME void load() { cudaMalloc(&weights, 64 << 20); }
FRAME void attend(size_t bytes) { void *scores; cudaMalloc(&scores, bytes); cudaFree(scores); }
FRAME void scratch(void **block) { cudaMallocAsync(block, 1 << 20, 0); }
int main(int, char **argv) {
  void *block;
  load(); scratch(&block);
  attend(is(argv, "short") ? 300 << 20 : 600 << 20);
  cudaFreeAsync(block, 0);
  cudaMalloc(&block, 1ull << 40);
}"#;

/// Holds 100 bytes from each of 2^12 stacks. It then has as many peaks as its argument says, each a little higher.
const WIDE: &str = r#"#include "case.h"
void *kept[1 << 12], **next = kept;
FRAME void left(int depth);
FRAME void right(int depth);
FRAME void descend(int depth) { if (depth) { left(depth - 1); right(depth - 1); } else *next++ = malloc(100); USE(0); }
FRAME void left(int depth) { descend(depth); USE(1); }
FRAME void right(int depth) { descend(depth); USE(2); }
int main(int, char **argv) {
  descend(12);
  for (long step = 1; step <= atol(argv[1]); step++) { void *block = malloc(step << 16); USE(block); free(block); }
  go_on_working();
}"#;

fn step() -> Program {
    Program::from_text("step.cu", STEP)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn bytes<'a>(items: impl IntoIterator<Item = &'a Value>) -> u64 {
    items.into_iter().map(|item| item["bytes"].as_u64().unwrap()).sum()
}

fn assert_parts_add_up(process: &Value) {
    for peak in list(&process["peaks"]) {
        let parts = list(&peak["groups"]).iter().chain(list(&peak["unused"])).chain([&peak["omitted"]]);
        assert_eq!(peak["bytes"], bytes(parts) + peak["in_calls"].as_u64().unwrap(), "{}", peak["memory"]);
    }
}

#[test]
fn a_budget_bounds_it_in_every_format() {
    let program = step();
    let over = Written::check(&program, &["--peak-budget", "device=695MiB,pool=1MiB"], None);
    assert_eq!(over.status(), 1, "{:?}", over.ended);
    for text in ["junit", "sarif", "markdown", "html"]
        .map(|format| over.text(format))
        .iter()
        .chain([&over.ended.stderr])
    {
        assert!(text.contains("over the budget of 695.0 MiB; 600.0 MiB at attend step.cu:5"), "{text}");
    }
    assert!(
        over.text("junit").contains("<failure") && over.results().iter().any(|each| each["ruleId"] == "peak")
    );
    assert_parts_add_up(&over.json("json")["processes"][0]);

    std::fs::write(
        program.folder().join("gpuleak.toml"),
        "version = 1\n[check]\npeak_budget = { device = \"696MiB\", pool = \"1k\" }",
    )
    .unwrap();
    let check = |options: &[&str]| finish(&mut program.under(&[&["check"], options].concat()));
    let (configured, replaced) = (check(&[]), check(&["--peak-budget=pool=1MiB"]));
    assert!(
        configured.status.code() == Some(1) && configured.stderr.contains("failed: pool peak: 1.0 MiB"),
        "{configured:?}"
    );
    assert!(replaced.status.success() && replaced.stderr.contains("696.0 MiB is within"), "{replaced:?}");
    assert_eq!(check(&["--peak-budget=handle=1"]).status.code(), Some(2));
}

#[test]
fn a_peak_that_was_not_recorded_passes_no_budget() {
    let old = finish(gpuleak().args(["check", "--budget=host=1G", "--peak-budget=host=1T", OLD_TRACE]));
    assert!(old.status.code() == Some(3) && old.stderr.contains("recorded no peaks"), "{old:?}");
    assert!(!old.stdout.contains("allocated at once"), "{old:?}");
    let light = finish(step().under(&["check", "--peak-budget=host=1T"]).env("GPULEAK_MODE", "gpu"));
    assert!(light.status.code() == Some(3) && light.stderr.contains("were not counted"), "{light:?}");
}

#[test]
fn diff_names_the_line_that_raised_it() {
    let program = step();
    let (short, long) = (program.trace(&["short"]), program.trace(&[]));
    let diff = |format| finish(gpuleak().args(["diff", format]).args([short.folder(), long.folder()])).stdout;
    let text = diff("--format=text");
    let expected = "larger: device memory of GPU 0: peak 396.0 MiB -> 696.0 MiB\n  attend step.cu:5: 300.0 MiB -> 600.0 MiB\n";
    assert!(text.ends_with(expected), "{text}");
    let peaks = serde_json::from_str::<Value>(&diff("--format=json")).unwrap()["peaks"].take();
    assert_eq!((&peaks[0]["old"], &peaks[0]["new"]), (&json!(396 * MIB), &json!(696 * MIB)));
    assert!(
        list(&peaks).len() > 1 && list(&peaks)[1..].iter().all(|peak| peak["change"] == "same"),
        "{peaks}"
    );
}

#[test]
fn folded_stacks_add_up_to_it() {
    let program = step();
    let folded =
        Written::by(&["folded-peak"], |write| program.under(&[&["run"], write].concat())).text("folded-peak");
    let on_gpu = folded.lines().filter(|line| line.starts_with("peak of device memory"));
    let sizes = on_gpu.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap());
    assert_eq!(sizes.sum::<u64>(), 696 * MIB, "{folded}");
    assert!(folded.contains(";main;attend 629145600\n"), "{folded}");
}

#[test]
#[cfg_attr(lacks = "go", ignore = "needs Go")]
fn pprof_adds_up_to_it() {
    let written = Written::check(&step(), &[], None);
    for (index, total) in [("-sample_index=peak_space", 696 * MIB), ("-sample_index=pool_peak_space", MIB)] {
        let options = ["-top", "-nodefraction=0", "-unit=B", "-tagfocus=memory=device", index];
        let top = pprof(&options, &written.path("pprof"));
        assert!(top.contains(&format!("accounting for {total}B,")), "{index}: {top}");
    }
}

#[test]
#[cfg_attr(lacks = "chromium", ignore = "needs Chromium")]
fn the_page_switches_between_the_peak_and_the_end() {
    let mut browser = Browser::open(&Written::check(&step(), &[], None).path("html"));
    let assert_shows = |browser: &mut Browser, total: &str, line: &str| {
        let (status, row) = (browser.text("#flame-status"), browser.text("#flame-lines tr"));
        assert!(status.starts_with(&format!("all · {total}")) && row.starts_with(line), "{status}\n{row}");
    };
    assert_shows(&mut browser, "696.0 MiB", "attend step.cu:5");
    browser.choose("#flame-memory", "in use in CUDA stream-ordered pool on GPU 0");
    assert_shows(&mut browser, "1.0 MiB", "scratch step.cu:6");
    browser.choose("#flame-verdict", "the end");
    browser.choose("#flame-memory", "device");
    assert_shows(&mut browser, "96.0 MiB", "load step.cu:4");

    assert!(browser.text("#timeline-status").contains("device memory of GPU 0: 696.0 MiB"));
    browser.focus("#timeline-canvas");
    let mut readings = String::new();
    for _ in 0..4 {
        browser.press("p");
        readings += &browser.text("#timeline-status");
    }
    for event in ["peak of device memory of GPU 0: 696.0 MiB", "failure: out-of-memory"] {
        assert!(readings.contains(event), "{readings}");
    }
    assert_eq!(browser.complaints(), [&json!(null); 0]);
}

#[test]
fn json_sums_the_groups_that_it_leaves_out() {
    let program = Program::from_text("wide.c", WIDE);
    let traced = program.trace(&["1"]);
    let folded = finish(gpuleak().args(["report", "--format=json"]).arg(traced.folder())).stdout;
    let [folded, whole] = [serde_json::from_str(&folded).unwrap(), traced.json()]
        .map(|mut report: Value| report["processes"][0].take());
    let sums = |process: &Value| {
        let mut sums = BTreeMap::<_, u64>::new();
        for each in list(&process["groups"]).iter().chain(list(&process["omitted"])) {
            *sums.entry(format!("{} {}", each["verdict"], each["memory"])).or_default() += bytes([each]);
        }
        sums
    };
    assert_eq!(sums(&folded), sums(&whole));
    assert_eq!((list(&folded["groups"]).len(), list(&folded["peaks"][0]["groups"]).len()), (1000, 25));
    assert!(list(&whole["groups"]).len() >= 1 << 12 && list(&whole["omitted"]).is_empty());
    [&folded, &whole].into_iter().for_each(assert_parts_add_up);
}

#[test]
fn more_peaks_take_no_more_room() {
    let program = Program::from_text("wide.c", WIDE);
    let size = |traced: Traced| std::fs::metadata(&traced.files()[0]).unwrap().len();
    let (few, many) = (size(program.trace(&["10"])), size(program.trace(&["5000"])));
    assert!(many < few + (64 << 10), "{few} and {many}");
}
