//! Finds out what this machine lacks, so that a test which can't run is shown as ignored:
//!
//! ```text
//! #[test]
//! #[cfg_attr(lacks = "valgrind", ignore = "needs Valgrind")]
//! ```

mod pythons;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Each need, and a shell command that succeeds where it is met.
const NEEDS: &[(&str, &str)] = &[
    (
        "chromium",
        r#"command -v "${CHROMIUM:-chromium}" || command -v chromium-browser || command -v google-chrome"#,
    ),
    ("cmark", "has cmark-gfm"),
    ("cpython_tests", r#""$TEST_PYTHON" -c 'import test.test_os'"#),
    // Debian has the script in its package of Devel::NYTProf.
    ("flamegraph", "command -v flamegraph.pl || ls /usr/share/perl5/Devel/NYTProf/flamegraph.pl"),
    ("git", "has git"),
    ("go", "has go"),
    ("java", "has java javac"),
    ("jemalloc", "has sqlite3 && library libjemalloc.so.2"),
    ("junit", r#"has xmllint && test -f "$GPULEAK_REPORT_SCHEMAS/junit.xsd""#),
    ("lsan", "test -f $(g++ -print-file-name=liblsan.so)"),
    ("mimalloc", "has sqlite3 && library libmimalloc.so.2"),
    ("mpich", "has mpirun.mpich && echo '#include <mpi.h>' | mpicc.mpich -xc -E /dev/stdin"),
    (
        "namespaces",
        "unshare --map-root-user --pid --uts --fork --mount-proc sh -c 'hostname node && mount -t tmpfs none /tmp'",
    ),
    ("node", "has node"),
    ("old_glibc", r#"test -x "$TEST_GLIBC/bin/patchelf""#),
    ("openmpi", "has mpirun.openmpi && echo '#include <mpi.h>' | mpicc.openmpi -xc -E /dev/stdin"),
    ("promtool", "has promtool"),
    ("qemu", "has qemu-x86_64"),
    ("root", "test $(id -u) = 0"),
    ("sarif", r#"test -f "$GPULEAK_REPORT_SCHEMAS/sarif.json" && "$TEST_PYTHON" -c 'import jsonschema'"#),
    ("sqlite3", "has sqlite3"),
    ("system_programs", "has ps top free curl wget gpg git"),
    ("tcmalloc", "has sqlite3 && library libtcmalloc_minimal.so.4"),
    ("torchrun", "has torchrun"),
    ("valgrind", "has valgrind"),
    ("valgrind_subjects", "has valgrind awk xz perl make git sqlite3 dpkg-query"),
    ("xmllint", "has xmllint"),
];

/// The needs whose command prints a path, which a test gets from `env!("CHROMIUM")` and the like.
const LOCATED: [&str; 2] = ["chromium", "flamegraph"];

const FUNCTIONS: &str = r#"
has() { for each; do command -v "$each" || return; done; }
library() { PATH=$PATH:/sbin ldconfig -p | grep -F "$1 "; }
: "${TEST_PYTHON:=python3}"
"#;

/// What `script` prints, if it succeeds.
fn probe(script: &str) -> Option<String> {
    let output = Command::new("sh").arg("-c").arg(format!("{FUNCTIONS}{script}")).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn main() {
    for (need, script) in NEEDS {
        let found = probe(script);
        println!("cargo::rustc-check-cfg=cfg(lacks, values({need:?}))");
        if found.is_none() {
            println!("cargo::rustc-cfg=lacks={need:?}");
        }
        if LOCATED.contains(need) {
            println!("cargo::rustc-env={}={}", need.to_uppercase(), found.unwrap_or_default());
        }
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("pythons.rs"), pythons::macros()).expect("a writable OUT_DIR");

    // Look again when a package has been installed, or a setting has changed.
    for folder in ["/usr/bin", "/usr/local/bin", "/etc/ld.so.cache"] {
        if fs::exists(folder).is_ok_and(|exists| exists) {
            println!("cargo::rerun-if-changed={folder}");
        }
    }
    for variable in
        ["PATH", "CHROMIUM", "GPULEAK_REPORT_SCHEMAS", "TEST_GLIBC", "TEST_PYTHON", "TEST_PYTHONS"]
    {
        println!("cargo::rerun-if-env-changed={variable}");
    }
}
