//! Baselines and `gpuleak diff`, across builds of real programs.

use std::path::Path;
use std::process::Command;

use gpuleak_tests::{Ended, Program, finish, gpuleak, programs};
use serde_json::Value;
use tempfile::TempDir;

const APP: &str = r#"
#include "case.h"
#define CALL(call) do { call; USE(0); } while (0)
static void grab(int size) { USE(malloc(size)); }
template <class T> struct Engine { FRAME static void make() { USE(new T[300]); } };
FRAME void load() { CALL(grab(100)); }
FRAME void save() { CALL(grab(200)); }
FRAME void parse() { CALL(grab(40)); }
FRAME void wipe() { char stack[8192] = {}; USE(stack); }
int main(int, char **argv) {
  load(), Engine<char>::make();
  if (is(argv, "changed")) load(), parse(); else save();
  CALL(wipe());
  if (is(argv, "killed")) abort();
}"#;
const VERSION_1: &str = include_str!("../../fixtures/baseline-v1.json");
const VERSION_2: &str = include_str!("../../fixtures/baseline-v2.json");

struct Project(TempDir);

impl Project {
    fn new() -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        project.build("app", "", "-O0");
        project
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn build(&self, name: &str, preamble: &str, options: &str) {
        self.write("app.cc", format!("{preamble}{APP}"));
        let mut compiler = Command::new("g++");
        compiler.args(["-g", "app.cc", "-o", name, "-I"]).arg(programs()).args(options.split(' '));
        let built = finish(compiler.current_dir(self.0.path()));
        assert!(built.status.success(), "{}", built.stderr);
    }

    fn gpuleak(&self, line: &str, status: i32) -> Ended {
        run(self.0.path(), line, status)
    }

    /// Each leak's change and stack.
    fn diff(&self, sides: &str) -> Vec<String> {
        let diff: Value =
            serde_json::from_str(&self.gpuleak(&format!("diff {sides} --format json"), 0).stdout).unwrap();
        let brief = |leak: &Value| format!("{} {}", leak["change"], leak["stack"]).replace('"', "");
        diff["leaks"].as_array().unwrap().iter().map(brief).collect()
    }
}

fn run(folder: &Path, line: &str, status: i32) -> Ended {
    let ended = finish(gpuleak().args(line.split(' ')).current_dir(folder));
    assert_eq!(ended.status.code(), Some(status), "{line}: {}", ended.stderr);
    ended
}

#[test]
fn version_2_is_written_and_both_versions_outlast_rebuilds() {
    let project = Project::new();
    project.gpuleak("run -o old ./app", 0);
    assert_eq!(project.gpuleak("baseline old", 0).stdout, VERSION_2);
    project.write("1.json", format!("\u{feff}{}", VERSION_1.replace('\n', " \r\n\r\n")));
    project.write("2.json", VERSION_2);
    for options in ["-O0", "-O2 -no-pie"] {
        project.build("renamed", "\n\nint other(int x) { return x * x; }\n\n", options);
        project.gpuleak("check -- ./renamed", 1);
        project.gpuleak("check --baseline 1.json -- ./renamed", 0);
        project.gpuleak("check --baseline 2.json -- ./renamed", 0);
    }
    for sides in ["1.json 2.json", "2.json 1.json"] {
        let text = project.gpuleak(&format!("diff {sides}"), 0).stdout;
        assert_eq!(text, "gpuleak: leaks: 0 new, 0 larger, 0 smaller, 0 gone, 2 same\n");
    }
}

#[test]
fn two_lines_of_one_function_are_two_leaks_with_one_allowance() {
    let source = "#include \"case.h\"\nFRAME void wipe() { char stack[8192] = {}; USE(stack); }\n\
                  FRAME void both(int more) {\nUSE(malloc(100));\nUSE(malloc(200 + more));\n}\n\
                  int main(int count, char **) { both(count - 1), wipe(); }";
    let program = Program::from_text("two.cc", source);
    finish(&mut program.under(&["run", "-o", "old"]));
    finish(program.under(&["run", "-o", "new"]).arg("more"));
    let written = run(program.folder(), "baseline old", 0).stdout;
    assert_eq!(written.matches("\"parts\"").count(), 2, "{written}");
    let leaks = written.split_once('\n').unwrap().1.trim_end().strip_suffix("]}").unwrap();
    let merged_twice = format!("{{\"gpuleak_baseline\": 2, \"leaks\": [{leaks},{leaks}]}}");
    let summed = r#"{"gpuleak_baseline": 1, "leaks": [{"stack":["both","main"],"verdict":"lost","memory":"host",
                     "api":"malloc","bytes":300,"objects":2,"seen_at":"two.cc:5"}]}"#;
    for baseline in [&written, &merged_twice, summed] {
        std::fs::write(program.folder().join("leaks.json"), baseline).unwrap();
        run(program.folder(), "check old --baseline leaks.json", 0);
        let said = run(program.folder(), "check new --baseline leaks.json", 1).stderr;
        let expected = "gpuleak: larger: lost host memory from malloc in both at two.cc:5: \
                        200 B in 1 block -> 201 B in 1 block\ngpuleak: check failed: 1 leak beyond the baseline\n";
        assert_eq!(said, expected, "{baseline}");
    }
}

#[test]
fn only_new_and_larger_leaks_fail() {
    for baseline in [VERSION_1, VERSION_2] {
        only_new_and_larger_leaks_fail_against(baseline);
    }
}

/// The line in `grab` leaks less than it did, but more for two of its callers.
fn only_new_and_larger_leaks_fail_against(baseline: &str) {
    let project = Project::new();
    project.write("leaks.json", baseline);
    project.write("gpuleak.toml", "version = 1\n[check]\nbaseline = 'leaks.json'");
    let said = project.gpuleak("check -o new -- ./app changed", 1).stderr;
    let expected = "gpuleak: new: lost host memory from malloc in grab < parse < main at app.cc:4: 40 B in 1 block, \
                    and 1 more part of this leak\ngpuleak: check failed: 1 leak beyond the baseline\n";
    assert!(said.ends_with(expected), "{said}");
    project.gpuleak("check new --budget host=140", 0);
    project.gpuleak("check new --budget host=139", 1);
    project.gpuleak("check new --budget host=40 --tolerance 100%", 0);
    project.gpuleak("check new --budget host=40 --tolerance 99%", 1);
    project.gpuleak("check -o killed -- ./app killed", 4);
    project.gpuleak("baseline killed -o leaks.json", 3);
    project.gpuleak("check -- ./app", 0);
}

#[test]
fn a_diff_is_the_same_of_traces_folders_and_baselines() {
    let project = Project::new();
    project.build("app2", "\n\n\n", "-O2");
    project.gpuleak("run -o old ./app", 0);
    project.gpuleak("run -o new ./app2 changed", 0);
    project.gpuleak("baseline old -o old.json", 0);
    project.gpuleak("baseline new -o new.json", 0);
    let trace = std::fs::read_dir(project.0.path().join("old")).unwrap().next().unwrap().unwrap().file_name();
    let expected = [
        "new [grab,parse,main]",
        "larger [grab,load,main]",
        "gone [grab,save,main]",
        "same [Engine::make,main]",
    ];
    for sides in
        ["old new", "old.json new", "old.json new.json", &format!("old/{} new.json", trace.display())]
    {
        assert_eq!(project.diff(sides), expected, "{sides}");
    }
    let text = project.gpuleak("diff new old", 0).stdout;
    let expected = "gpuleak: leaks: 0 new, 1 larger, 0 smaller, 0 gone, 1 same

larger: a leak of 3 parts in grab at app.cc:4
  new: lost host memory from malloc in grab < save < main: 200 B in 1 block
  smaller: lost host memory from malloc in grab < load < main: 200 B in 2 blocks -> 100 B in 1 block
  gone: lost host memory from malloc in grab < parse < main: 40 B in 1 block
";
    assert_eq!(text, expected);
    assert!(
        project
            .gpuleak("diff new old --all", 0)
            .stdout
            .contains("\n\t@ Engine::make\n\t@ main\n\nsame: host memory: peak ")
    );
}

#[test]
fn a_diff_says_what_it_could_not_see() {
    let project = Project::new();
    project.gpuleak("run -o old ./app", 0);
    project.build("app", "int other() { return 1; }\n", "-O2");
    project.gpuleak("run -o new ./app", 0);
    assert_eq!(project.diff("old new"), ["same [[program]]", "same [[program]]"]);
    assert!(project.gpuleak("diff old new", 0).stdout.contains("\n  old: "));
    project.gpuleak("run -o killed ./app killed", 134);
    assert!(project.gpuleak("diff new killed", 0).stdout.contains("no check for lost blocks"));
    project.gpuleak("diff new missing", 2);
}

#[test]
fn a_script_keeps_its_leaks_when_its_lines_move() {
    let script = "import ctypes\nlibc = ctypes.CDLL(None)\nlibc.malloc.restype = None\n\
                  def known():\n    for _ in range(20): libc.malloc(1001)\nknown()\n";
    let old = Program::from_text("script.py", script);
    finish(&mut old.under(&["run"]));
    let baseline = old.folder().join("leaks.json");
    run(old.folder(), "baseline gpuleak-out -o leaks.json", 0);
    let written = std::fs::read_to_string(&baseline).unwrap();
    let key = r#"["known (script.py)","<module> (script.py)"],"verdict":"lost","memory":"host","api":null"#;
    assert!(written.contains(key), "{written}");
    for (script, status) in [(format!("\n\n{script}"), 0), (script.replace("known", "fresh"), 1)] {
        let new = Program::from_text("script.py", &script);
        let ended = finish(&mut new.under(&[
            "check",
            "--tolerance",
            "20%",
            "--baseline",
            baseline.to_str().unwrap(),
        ]));
        assert_eq!(ended.status.code(), Some(status), "{}", ended.stderr);
    }
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let project = Project::new();
    for (text, cause) in [
        ("".into(), "is no baseline"),
        ("{\"schema\": 1}".into(), "is no baseline"),
        ("{\"gpuleak_baseline\": 3}".into(), "version 3"),
        (VERSION_2.replace("\"lost\"", "\"pool\""), "leaks.json:3: `pool`"),
        (VERSION_1.replace("\"host\",\"api\":\"malloc", "\"heap\",\"api\":\"malloc"), "leaks.json:2: `heap`"),
        (VERSION_1[..200].to_owned(), "leaks.json:3: "),
    ] {
        project.write("leaks.json", text);
        let said = project.gpuleak("check --baseline leaks.json -- ./app", 2).stderr;
        assert!(said.contains(cause) && said.lines().count() == 1, "{said}");
    }
    project.gpuleak("run -o twice ./app", 0);
    project.gpuleak("run -o twice ./app", 0);
    assert!(project.gpuleak("baseline twice", 2).stderr.contains("2 runs"));
}

#[test]
fn a_growing_leak_may_vary_a_little() {
    let program = Program::from_file("growth/cache.cc");
    finish(program.under(&["run"]).arg("kept"));
    let written = run(program.folder(), "baseline gpuleak-out", 0).stdout;
    for (percent, options, status) in [(90, "", 0), (90, " --tolerance 0%", 1), (70, "", 1)] {
        let mut baseline: Value = serde_json::from_str(&written).unwrap();
        let leaks = baseline["leaks"].as_array_mut().unwrap();
        for leak in leaks.iter_mut().flat_map(|leak| leak["parts"].as_array_mut().unwrap()) {
            assert_eq!(leak["verdict"], "growing");
            leak["bytes"] = (leak["bytes"].as_u64().unwrap() * percent / 100).into();
        }
        std::fs::write(program.folder().join("leaks.json"), baseline.to_string()).unwrap();
        run(program.folder(), &format!("check gpuleak-out --baseline leaks.json{options}"), status);
    }
}
