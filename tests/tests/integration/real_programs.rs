//! Real programs give the same stdout and status plain and traced.

use std::process::Command;

use gpuleak_tests::{finish, finish_within, gpuleak, shim};

/// A program that loses nothing, so that any alarm is false.
const CLEAN: &[i32] = &[0];
const CLEAN_OR_LEAKS: &[i32] = &[0, 1];

fn compare(files: &[(&str, &str)], script: &str, statuses: &[i32]) {
    build_and_compare(files, "true", script, statuses);
}

/// Gives what the gate says of the traced run. Each run of `script` has a new folder, with `files`
/// and what `build`, which is not traced, makes of them.
fn build_and_compare(files: &[(&str, &str)], build: &str, script: &str, statuses: &[i32]) -> String {
    let (root, limit) = (tempfile::tempdir().unwrap(), std::time::Duration::from_secs(900));
    let (folder, traces) = (root.path().join("run"), root.path().join("traces"));
    let run = |preload: &std::path::Path| {
        std::fs::create_dir(&folder).unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
        let built = finish(Command::new("sh").args(["-c", build]).current_dir(&folder));
        assert!(built.status.success(), "{built:?}");
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&folder).env("LD_PRELOAD", preload);
        let ended = finish_within(bash.env("GPULEAK_OUT", &traces).env("GPULEAK_FOLLOW", "1"), limit);
        assert!(ended.status.success(), "with LD_PRELOAD={preload:?}: {ended:?}");
        ended.stdout
    };
    let plain = run("".as_ref());
    std::fs::remove_dir_all(&folder).unwrap();
    assert_eq!(run(&shim()), plain);
    let checked = finish(gpuleak().arg("check").arg(traces));
    assert!(statuses.contains(&checked.status.code().unwrap()), "{checked:?}");
    checked.stderr
}

#[test]
fn bash() {
    let script = r#"trap "echo caught" USR1; kill -USR1 $$
        for n in 1 2 3; do (echo $n | cat) & wait; done; cat <(echo "$(seq 5)"); exec echo replaced"#;
    compare(&[], script, CLEAN_OR_LEAKS);
}

#[test]
#[cfg_attr(lacks = "git", ignore = "needs git")]
fn git() {
    let script = "export GIT_CONFIG_GLOBAL=/dev/null
        export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.invalid,DATE='1000000000 +0000'}
        seq 5000 >numbers; git init -q -b main; git add .; git commit -qm one; echo more >>numbers
        git commit -qam two; git repack -adq; git grep -c 1; git log --stat; git fsck";
    compare(&[], script, CLEAN_OR_LEAKS);
}

fn sqlite3_on(allocator: &str) {
    let queries = "pragma journal_mode=wal; pragma mmap_size=1000000; create table t as
        with recursive n(i) as (select 1 union all select i + 1 from n limit 20000) select i, hex(i) h from n;
        create index by_text on t(h); select count(*), max(h) from t;";
    compare(&[], &format!("LD_PRELOAD=$LD_PRELOAD:{allocator} exec sqlite3 data '{queries}'"), CLEAN);
}

#[test]
#[cfg_attr(lacks = "sqlite3", ignore = "needs sqlite3")]
fn sqlite3() {
    sqlite3_on("");
}

#[test]
#[cfg_attr(lacks = "jemalloc", ignore = "needs sqlite3 and jemalloc")]
fn jemalloc() {
    sqlite3_on("libjemalloc.so.2");
}

#[test]
#[cfg_attr(lacks = "tcmalloc", ignore = "needs sqlite3 and tcmalloc")]
fn tcmalloc() {
    sqlite3_on("libtcmalloc_minimal.so.4");
}

#[test]
#[cfg_attr(lacks = "mimalloc", ignore = "needs sqlite3 and mimalloc")]
fn mimalloc() {
    sqlite3_on("libmimalloc.so.2");
}

#[test]
#[cfg_attr(lacks = "node", ignore = "needs Node.js")]
fn node() {
    let source = r#"
const { Worker } = require('worker_threads');
let sum = 0;
for (let i = 0; i < 200000; i++) sum += JSON.stringify({ i }).length;
console.log(sum, require('child_process').execSync('echo child').toString());
new Worker('require("worker_threads").parentPort.postMessage(Buffer.alloc(1 << 20).length)', { eval: true })
  .on('message', size => require('zlib').gzip(Buffer.alloc(size), (_, packed) => console.log(packed.length)));"#;
    compare(&[("main.js", source)], "exec node main.js", CLEAN_OR_LEAKS);
}

#[test]
fn gcc() {
    let source = "#include <vector>\nint main() { return std::vector<int>(3).size() - 3; }";
    compare(&[("main.cc", source)], "g++ -O1 main.cc -o main; cksum main; ./main", CLEAN_OR_LEAKS);
}

#[cfg(feature = "slow")]
mod slow {
    use super::{CLEAN, CLEAN_OR_LEAKS, build_and_compare, compare};

    #[test]
    #[cfg_attr(lacks = "java", ignore = "needs a JDK")]
    fn java() {
        let source = r#"
public class Main {
  public static void main(String[] arguments) throws Exception {
    System.out.println(java.util.stream.IntStream.range(0, 300000).parallel().mapToObj(i -> "n" + i).distinct().count());
    System.gc();
    try { ((Object) null).hashCode(); } catch (NullPointerException e) { System.out.println("caught"); }
    System.out.println(new ProcessBuilder("true").start().waitFor());
  }
}"#;
        build_and_compare(&[("Main.java", source)], "javac Main.java", "exec java Main", CLEAN);
    }

    /// Go ends with a raw system call.
    #[test]
    #[cfg_attr(lacks = "go", ignore = "needs Go")]
    fn go() {
        let source = r#"package main

// #include <stdlib.h>
// static void *take(int size) { return calloc(1, size); }
import "C"
import ("fmt"; "os/exec"; "runtime"; "sync"; "unsafe")

var held [8]unsafe.Pointer

func main() {
	var group sync.WaitGroup
	for worker := range held {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			for i := 0; i < 20000; i++ { C.free(held[worker]); held[worker] = C.take(C.int(1 + i%500)) }
			runtime.GC()
		}(worker)
	}
	group.Wait()
	fmt.Println(exec.Command("true").Run())
}"#;
        build_and_compare(&[("main.go", source)], "go build -o main main.go", "exec ./main", CLEAN);
    }

    /// rustc may link its allocator statically, and then the gate can't pass.
    #[test]
    fn cargo() {
        let manifest = "[package]\nname = 'tiny'\nedition = '2021'\n[[bin]]\nname = 'tiny'\npath = 'main.rs'\n[workspace]";
        let files =
            [("Cargo.toml", manifest), ("main.rs", r#"fn main() { println!("{}", (1..10).sum::<u32>()) }"#)];
        let said = build_and_compare(
            &files,
            "true",
            "cargo build -q --offline --target-dir target; target/debug/tiny",
            &[0, 1, 3],
        );
        assert!(!said.contains("inconclusive") || said.contains("malloc of its own"), "{said}");
    }

    /// No resource is enabled, and asyncio's `test_events` is left out, so these connect only to their own servers.
    macro_rules! cpython {
        ($($name:ident: $tests:literal,)*) => {$(
            #[test]
            #[cfg_attr(lacks = "cpython_tests", ignore = "needs the `test` package in TEST_PYTHON")]
            fn $name() {
                let script = concat!(
                    r#""${TEST_PYTHON:-python3}" -m test -W "#, $tests, " >log 2>&1 || { cat log; exit 1; }\n",
                    "grep -E '^(Total tests|Result):' log",
                );
                compare(&[], script, CLEAN_OR_LEAKS);
            }
        )*};
    }

    cpython! {
        cpython_threading: "test_threading",
        cpython_subprocess: "test_subprocess",
        cpython_os: "test_os",
        cpython_signal: "test_signal",
        cpython_ctypes: "test_ctypes",
        cpython_mmap: "test_mmap",
        cpython_asyncio: "test_asyncio.test_{subprocess,unix_events,streams,tasks,threads}",
        cpython_multiprocessing: "test_multiprocessing_fork",
    }
}
