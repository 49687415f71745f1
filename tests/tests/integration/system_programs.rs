//! The programs of the system, alone and in a script.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use gpuleak_tests::{Program, finish, gpuleak, shim};

const WORDS: &str = "pear quince\napple banana\nÄpfel\tBirnen\napple banana\n";

fn bash(line: &str, folder: &Path) -> Command {
    let mut bash = Command::new("bash");
    bash.args(["-o", "pipefail", "-c", line]).current_dir(folder);
    // Translating a message takes the locks of libc's that a first allocation can come from.
    bash.envs([("LANG", "C.UTF-8"), ("LANGUAGE", "de")]).env("HOME", folder);
    bash
}

#[test]
#[cfg_attr(lacks = "system_programs", ignore = "needs ps, top, free, curl, wget, gpg and git")]
fn a_hundred_programs_run_as_they_do_alone() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::create_dir(folder.join("sub")).unwrap();
    for name in ["words", "sub/more"] {
        fs::write(folder.join(name), WORDS).unwrap();
    }
    let mut compared = BTreeSet::new();
    for line in include_str!("system_programs.txt").lines().filter(|line| !line.starts_with('#')) {
        let Some(program) = line.split(' ').next().filter(|name| which::which(name).is_ok()) else {
            continue;
        };
        let traces = tempfile::tempdir().unwrap();
        let alone = finish(&mut bash(line, folder));
        let traced = finish(bash(line, folder).env("LD_PRELOAD", shim()).env("GPULEAK_OUT", traces.path()));
        assert_eq!((traced.status, &traced.stdout), (alone.status, &alone.stdout), "{line}");
        let own = traced.stderr.lines().filter(|text| !text.starts_with("gpuleak: "));
        assert_eq!(own.collect::<Vec<_>>(), alone.stderr.lines().collect::<Vec<_>>(), "{line}");
        assert!(fs::read_dir(traces.path()).unwrap().next().is_some(), "{line} was not traced");
        compared.insert(program);
    }
    assert!(compared.len() >= 100, "only {} of the programs are installed", compared.len());
}

/// The server prints its port, answers until it is asked for `/stop`, and loses a block at each request.
const STRESS: &str = r#"
set -e
mkfifo port
"$1" >port &
url=http://127.0.0.1:$(head -n 1 port)
for request in 1 2 3 4 5 6 7 8 9; do curl -sf --noproxy '*' "$url/$request"; done
ps -o rss= -p $! | grep -q '[0-9]'
curl -sf --noproxy '*' "$url/stop"
wait $!
echo finished
"#;

#[test]
#[cfg_attr(lacks = "system_programs", ignore = "needs ps, top, free, curl, wget, gpg and git")]
fn a_script_loads_a_server_with_curl_and_watches_it_with_ps() {
    let server = Program::from_file("hazards/_server.c");
    let mut check = gpuleak();
    check.args(["check", "-o", "traces", "--", "sh", "-c", STRESS, "sh"]).arg(server.path());
    let ended = finish(check.current_dir(server.folder()));
    assert_eq!(ended.stdout, "ok\n".repeat(10) + "finished\n", "{}", ended.stderr);
    assert_eq!(ended.status.code(), Some(1), "{}", ended.stderr);
    assert!(ended.stderr.contains("Leak of 40960 bytes in 10 objects"), "{}", ended.stderr);
}
