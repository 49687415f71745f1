//! A program's arguments are in no trace, pack, report or message, unless they were asked for.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use flate2::bufread::{DeflateDecoder, GzDecoder};
use gpuleak_tests::{Ended, Program, finish, gpuleak};
use serde_json::{Value, json};

const SECRET: &str = "hunter2";
const ARGUMENTS: [&str; 2] = ["--api-key=hunter2", "hunter2"];
const FORMATS: [&str; 9] =
    ["text", "json", "junit", "sarif", "markdown", "pprof", "folded", "html", "prometheus"];
const PACK_PREAMBLE_BYTES: usize = 40;

/// It loses a block. With `title`, it first writes its next argument over its own name, and forks.
const APP: &str = r#"
#include "case.h"
#include <sys/wait.h>
#include <unistd.h>
FRAME void lose(void) { USE(malloc(1000)); }
FRAME void wipe(void) { char stack[8192] = {0}; USE(stack); }
int main(int count, char **argv) {
  if (is(argv, "title")) {
    memmove(argv[0], argv[2], strlen(argv[2]) + 1);
    if (fork()) return wait(NULL) < 0;
  }
  lose(), wipe();
}"#;

/// A folder with `./app`, in which `kept/` is for all that gpuleak writes.
struct Place(Program);

impl Place {
    fn new() -> Place {
        let place = Place(Program::from_text("source.c", APP));
        fs::hard_link(place.0.path(), place.path().join("app")).unwrap();
        fs::create_dir(place.path().join("kept")).unwrap();
        place
    }

    fn path(&self) -> &Path {
        self.0.folder()
    }

    fn command(&self, options: &str) -> Command {
        let mut command = gpuleak();
        command.args(options.split(' ')).env("GPULEAK_OUT", "kept/traces").current_dir(self.path());
        command
    }

    /// What it prints has no secret.
    fn quietly(&self, options: &str, more: &[&str], status: i32) -> Ended {
        let ended = finish(self.command(options).args(more));
        assert_eq!(ended.status.code(), Some(status), "{options} {more:?}: {ended:?}");
        assert!(!ended.stdout.contains(SECRET) && !ended.stderr.contains(SECRET), "{options}: {ended:?}");
        ended
    }

    /// Makes a pack and a baseline of `traces`, and every report of them and of the pack.
    fn write_all(&self, traces: &str) {
        self.quietly(&format!("pack {traces} -o kept/pack"), &[], 0);
        self.quietly(&format!("baseline {traces} -o kept/baseline"), &[], 0);
        self.quietly(&format!("diff {traces} kept/pack --all"), &[], 0);
        self.quietly(&format!("suppress {traces}"), &[], 0);
        for (name, input) in [("traces", traces), ("pack", "kept/pack")] {
            for format in FORMATS {
                self.quietly(
                    &format!("report {input} --all --format {format} -o kept/{name}.{format}"),
                    &[],
                    0,
                );
            }
        }
    }

    /// The names of the files in `folder` that have the secret, in their name or their contents.
    fn spilled(&self, folder: &str) -> Vec<String> {
        let files = fs::read_dir(self.path().join(folder)).unwrap().map(|entry| entry.unwrap().path());
        let spills = |file: &Path| {
            file.to_string_lossy().contains(SECRET)
                || String::from_utf8_lossy(&inflated(file)).contains(SECRET)
        };
        let spilled = files.filter(|file| file.is_file() && spills(file));
        spilled.map(|file| file.file_name().unwrap().to_string_lossy().into()).collect()
    }

    fn assert_nothing_spilled(&self) {
        assert_eq!([self.spilled("kept"), self.spilled("kept/traces")].concat(), [""; 0]);
    }

    /// The command of each process in the JSON report.
    fn commands(&self, options: &str) -> Vec<Value> {
        let ended = finish(&mut self.command(&format!("report --format json {options}")));
        let report: Value = serde_json::from_str(&ended.stdout).expect(&ended.stderr);
        report["processes"].as_array().unwrap().iter().map(|process| process["command"].clone()).collect()
    }
}

fn inflated(file: &Path) -> Vec<u8> {
    let (bytes, mut plain) = (fs::read(file).unwrap(), Vec::new());
    if bytes.starts_with(b"GPULPACK") {
        let mut parts = &bytes[PACK_PREAMBLE_BYTES..];
        while !parts.is_empty() {
            DeflateDecoder::new(&mut parts).read_to_end(&mut plain).unwrap();
        }
    } else if bytes.starts_with(b"\x1f\x8b") {
        GzDecoder::new(&bytes[..]).read_to_end(&mut plain).unwrap();
    }
    [bytes, plain].concat()
}

fn write_every_format() -> String {
    FORMATS.map(|format| format!("--write {format}=kept/written.{format}")).join(" ")
}

#[test]
fn arguments_are_nowhere_by_default() {
    let place = Place::new();
    let ended = place.quietly(&format!("run {} -- ./app", write_every_format()), &ARGUMENTS, 0);
    assert!(ended.stderr.contains("1 leak, 1000 B: ./app (pid"), "{ended:?}");
    place.write_all("kept/traces");
    place.quietly("top --once", &[], 0);
    place.assert_nothing_spilled();
    assert_eq!(place.commands("kept/pack --arguments"), [json!(["./app"])]);
}

#[test]
fn they_are_recorded_and_shown_on_request() {
    let whole = [json!(["./app", ARGUMENTS[0], ARGUMENTS[1]])];
    for (option, variable) in [(" --arguments", "0"), ("", "1")] {
        let place = Place::new();
        let gpuleak = |command: &str, more: &[&str]| {
            finish(place.command(&format!("{command}{option}")).args(more).env("GPULEAK_ARGUMENTS", variable))
        };
        let run = gpuleak("run", &["--", "./app", ARGUMENTS[0], ARGUMENTS[1]]);
        assert!(run.stderr.ends_with("gpuleak report kept/traces --arguments\n"), "{run:?}");
        let texts =
            [run.stderr, gpuleak("report kept/traces", &[]).stdout, gpuleak("check kept/traces", &[]).stdout];
        assert!(texts.iter().all(|text| text.contains("./app --api-key=hunter2 hunter2 (pid")), "{texts:?}");
        gpuleak("pack kept/traces -o kept/whole", &[]);
        assert_eq!(place.commands("kept/whole --arguments"), whole);
        // Each step has to ask.
        place.write_all("kept/whole");
        assert_eq!(place.spilled("kept"), ["whole"]);
    }
}

#[test]
fn the_shim_alone_follows_the_variable() {
    let place = Place::new();
    for (value, recorded, shown) in [
        ("", 0, false),
        ("0", 0, false),
        ("False", 0, false),
        ("never", 0, false),
        ("record", 1, false),
        ("1", 1, true),
    ] {
        let folder = format!("out{value}");
        let mut app = place.0.preloaded();
        app.args(ARGUMENTS).env("GPULEAK_OUT", &folder).env("GPULEAK_REPORT", "1");
        let ended = finish(app.env("GPULEAK_ARGUMENTS", value));
        assert!(ended.stderr.contains("Leak of 1000 bytes"), "{ended:?}");
        assert_eq!(ended.stderr.contains("must be 0, 1 or record"), value == "never", "{ended:?}");
        assert_eq!(
            (place.spilled(&folder).len(), ended.stderr.contains("--api")),
            (recorded, shown),
            "{value}"
        );
    }
}

#[test]
fn scripts_are_named_and_launchers_hide_what_they_start() {
    let place = Place::new();
    let script = "#!/bin/sh -e\n\
        env KEY=$2 timeout 60 ./app \"$@\"\n\
        sh -ec \"true $2\" $2\n\
        perl -w -e \"exit !'$2'\" $2\n\
        python3 -X $2 -c \"'$2'\" $2\n\
        python3 -Wignore -mthis $2 >/dev/null\n";
    fs::write(place.path().join("text"), script).unwrap();
    // A file that this process writes may still be open in another thread's child, and then can't be run.
    finish(Command::new("cp").args(["text", "my job"]).current_dir(place.path()));
    fs::set_permissions(place.path().join("my job"), fs::Permissions::from_mode(0o755)).unwrap();
    place.quietly("run --", &["./my job", ARGUMENTS[0], ARGUMENTS[1]], 0);
    place.assert_nothing_spilled();
    let commands = place.commands("kept/traces");
    for expected in
        [json!(["/bin/sh", "./my job"]), json!(["env"]), json!(["timeout"]), json!(["sh"]), json!(["perl"])]
    {
        assert!(commands.contains(&expected), "{expected} is not in {commands:?}");
    }
    assert!(commands.iter().any(|words| words[1] == "-m" && words[2] == "this"), "{commands:?}");
}

#[test]
fn a_title_is_no_way_out() {
    let place = Place::new();
    place.quietly("run -- ./app title job:hunter2", &[], 0);
    assert_eq!(place.commands("kept/traces"), [json!(["./app"]), json!(["./app"])]);
    place.quietly("run -- bash -c", &["exec -a 'server --url db://me/hunter2' ./app"], 0);
    assert_eq!(place.commands("kept/traces").last(), Some(&json!(["server"])));
    place.assert_nothing_spilled();
}

#[test]
fn a_command_that_cannot_start_is_not_repeated() {
    let place = Place::new();
    for (word, named) in [("./app --api-key hunter2", "./app…: "), ("KEY=hunter2", "KEY…: ")] {
        for (command, status) in [("run --", 127), ("check --", 2), ("doctor --", 2)] {
            let ended = place.quietly(command, &[word, SECRET], status);
            assert!(ended.stderr.contains(named), "{ended:?}");
        }
    }
    place.quietly("doctor -- ./app", &ARGUMENTS, 0);
}

#[test]
fn files_that_were_written_with_arguments_hide_them() {
    for kind in ["gpuleak", "pack"] {
        let place = Place::new();
        let fixture = format!("{}/fixtures/version-1-arguments.{kind}", env!("CARGO_MANIFEST_DIR"));
        fs::copy(fixture, place.path().join("old")).unwrap();
        place.write_all("old");
        assert_eq!(place.spilled("kept"), [""; 0]);
        for input in ["old", "kept/pack --arguments"] {
            assert_eq!(place.commands(input), [json!(["/bin/sh", "job.sh"])]);
        }
        let whole = json!(["/bin/sh", "-e", "job.sh", ARGUMENTS[0], ARGUMENTS[1]]);
        assert_eq!(place.commands("old --arguments"), [whole]);
        place.quietly("check old --only-process", &["* --api-key=*"], 0);
    }
}

#[test]
fn patterns_record_what_they_need_and_show_none_of_it() {
    let script = ["sh", "-c", "./app --role=worker hunter2; true"];
    for (option, table, status) in [
        (" --only-process *=worker*", "", 1),
        (" --ignore-process ./app?--role=worker*", "", 0),
        ("", "ignore_processes = ['./app --role=worker *']", 0),
        ("", "only_processes = ['./app --role=worker *']", 1),
    ] {
        let place = Place::new();
        fs::write(place.path().join("gpuleak.toml"), format!("version = 1\n[check]\n{table}")).unwrap();
        place.quietly(&format!("check{option} {} --", write_every_format()), &script, status);
        fs::remove_file(place.path().join("gpuleak.toml")).unwrap();
        place.write_all("kept/traces");
        assert_eq!(place.spilled("kept"), [""; 0]);
    }
    let place = Place::new();
    place.quietly("check --ignore-process sh --ignore-process ap* --", &script, 3);
    place.assert_nothing_spilled();
}

#[test]
fn a_pattern_that_lacks_arguments_says_so() {
    let place = Place::new();
    place.quietly("run -- ./app --role=worker", &[], 0);
    for (command, pattern, status, says_why) in [
        ("check kept/traces --only-process", "*worker*", 3, true),
        ("check kept/traces --ignore-process", "./app --role=worker", 1, true),
        ("baseline kept/traces --only-process", "*worker*", 3, true),
        ("baseline kept/traces --ignore-process", "*worker*", 0, true),
        ("diff kept/traces kept/traces --ignore-process", "*worker*", 0, true),
        ("check kept/traces --only-process", "renamed", 3, false),
        ("check kept/traces --only-process", "*app*", 1, false),
    ] {
        let Ended { stdout, stderr, .. } = place.quietly(command, &[pattern], status);
        assert_eq!((stdout + &stderr).contains("--arguments"), says_why, "{command} {pattern}: {stderr}");
    }
}
