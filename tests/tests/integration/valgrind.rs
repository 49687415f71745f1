//! System programs lose the same heap blocks under Valgrind and under gpuleak, in their first process.

use std::path::Path;
use std::process::Command;

use gpuleak_tests::{Traced, finish, groups, shim};
use serde_json::json;
use tempfile::TempDir;

/// Bytes and blocks, lost directly and then indirectly.
type Losses = [(u64, u64); 2];

fn with_numbers() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let numbers: String = (0..200).map(|number| format!("{number}\n")).collect();
    std::fs::write(folder.path().join("numbers"), numbers).unwrap();
    folder
}

fn by_valgrind(program: &Path, arguments: &[&str]) -> Losses {
    let folder = with_numbers();
    let mut valgrind = Command::new("valgrind");
    // Its own clean-up of libc at exit would free blocks that a plain run leaves.
    valgrind.args(["--run-libc-freeres=no", "--undef-value-errors=no", "--child-silent-after-fork=yes"]);
    valgrind.arg("--read-inline-info=no").arg(program).args(arguments);
    let log = finish(valgrind.current_dir(&folder)).stderr.replace(',', "");
    assert!(log.contains("HEAP SUMMARY"), "{log}");
    ["definitely lost: ", "indirectly lost: "].map(|kind| {
        let Some((_, rest)) = log.split_once(kind) else { return (0, 0) };
        let mut numbers = rest.split(' ').filter_map(|word| word.parse().ok());
        (numbers.next().unwrap(), numbers.next().unwrap())
    })
}

fn by_gpuleak(program: &Path, arguments: &[&str]) -> Losses {
    let folder = with_numbers();
    let mut command = Command::new(program);
    let report =
        Traced::record(command.args(arguments).current_dir(&folder).env("LD_PRELOAD", shim())).json();
    let first = json!({ "processes": [report["processes"][0]] });
    ["lost", "indirect"].map(|verdict| {
        let heap = || groups(&first, verdict).into_iter().filter(|group| group["memory"] == "host");
        let sum = |field| heap().map(|group| group[field].as_u64().unwrap()).sum();
        (sum("bytes"), sum("objects"))
    })
}

fn assert_agree(name: &str, arguments: &[&str]) {
    // What an installed program or a known interpreter leaves is `runtime`, and what a copy of it leaves is not.
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy");
    assert!(finish(Command::new("cp").arg(which::which(name).unwrap()).arg(&copy)).status.success());
    assert_eq!(by_gpuleak(&copy, arguments), by_valgrind(&copy, arguments), "gpuleak's, and Valgrind's");
}

macro_rules! agree_on {
    ($($program:ident $arguments:tt,)*) => {$(
        #[test]
        #[cfg_attr(lacks = "valgrind_subjects", ignore = "needs Valgrind, awk, xz, perl, make, git, sqlite3 and dpkg")]
        fn $program() {
            assert_agree(&stringify!($program).replace("r#", "").replace('_', "-"), &$arguments);
        }
    )*};
}

agree_on! {
    ls ["-l", "/usr"],
    sort ["numbers"],
    sed ["s/1/one/", "numbers"],
    grep ["-E", "1.*2", "numbers"],
    awk ["{s+=$1}END{print(s)}", "numbers"],
    tar ["cf", "archive", "numbers"],
    xz ["-1k", "numbers"],
    find ["/usr/lib", "-maxdepth", "1", "-name", "lib*"],
    diff ["numbers", "/etc/passwd"],
    date ["-d", "tomorrow"],
    du ["-s", "/etc/apt"],
    cp ["-a", "numbers", "copy"],
    bash ["-c", "for i in 1 2; do echo $i; done"],
    perl ["-e", r#"print join ",", map { $_ * 2 } 1..9"#],
    make ["-n", "-f", "/dev/null", "numbers"],
    git ["hash-object", "numbers"],
    sqlite3 [":memory:", "select 1"],
    readelf ["-a", "/bin/true"],
    objdump ["-d", "/bin/true"],
    r#as ["/dev/null", "-o", "object"],
    dpkg_query ["-W", "bash"],
    expr ["2", "+", "3"],
    tr ["1", "2"],
    id [],
}
