//! Suppression files, on real programs and beside the tools that they were made for.

use std::collections::BTreeSet;
use std::process::Command;

use gpuleak_tests::{Ended, Program, Traced, finish, gpuleak, groups};
use serde_json::Value;

/// Each leak has a size of its own. The block of 104 bytes hangs from that of 103.
const LEAKS: &str = r#"
#include <stdlib.h>
#include <string.h>
#define FRAME __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
namespace net {
struct Cache {
  FRAME Cache() { USE(new char[106]); }
  FRAME void add(int) { USE(new char[101]); }
  FRAME void add(const char *) { USE(malloc(102)); }
};
static inline __attribute__((always_inline)) void tiny(int) { USE(calloc(1, 105)); }
}
extern "C" {
FRAME void *payload() { void *block = malloc(104); USE(block); return block; }
FRAME void owner(void *payload) { void **block = (void **)malloc(103); *block = payload; USE(block); }
FRAME void copy(const char *text) { USE(strdup(text)); net::tiny(0); }
FRAME void wipe() { char stack[8192] = {}; USE(stack); }
}
FRAME void work(int number) {
  net::Cache cache;
  cache.add(number), cache.add("");
  owner(payload());
  char text[] = "abcdef";
  USE(text); copy(text); USE(text);
}
int main(int count, char **) { work(count), wipe(); }
"#;
const ALL: [u64; 7] = [7, 101, 102, 103, 104, 105, 106];

fn with_rules(traced: &Traced, rules: impl AsRef<[u8]>, arguments: &[&str]) -> Ended {
    std::fs::write(traced.folder().join("rules.supp"), rules).unwrap();
    finish(gpuleak().args(arguments).args([".", "--suppressions", "rules.supp"]).current_dir(traced.folder()))
}

fn json(traced: &Traced, rules: impl AsRef<[u8]>) -> Value {
    let report = with_rules(traced, rules, &["report", "--format", "json"]);
    serde_json::from_str(&report.stdout).expect(&report.stderr)
}

fn suppressed(traced: &Traced, rules: impl AsRef<[u8]>) -> Vec<u64> {
    let report = json(traced, rules);
    let sizes = groups(&report, "suppressed").into_iter().map(|group| group["bytes"].as_u64().unwrap());
    sizes.collect::<BTreeSet<_>>().into_iter().collect()
}

fn valgrind_rule(lines: &str) -> String {
    format!("{{\nname\nMemcheck:Leak\n{}\n}}\n", lines.replace(' ', "\n"))
}

const LSAN_RULES: [(&str, &[u64]); 10] = [
    ("leak:Cache::add", &[101, 102]),
    ("leak:Cache::add(int)", &[101]),
    ("leak:add(char const*)", &[102]),
    ("leak:^owner$", &[103, 104]),
    ("leak:payload", &[104]),
    ("leak:^wner", &[]),
    ("leak:tiny", &[105]),
    ("leak:strdup", &[7]),
    ("leak:operator new[]", &[101, 106]),
    ("leak:/lea*.cc", &ALL),
];

#[test]
fn leak_sanitizer_rules_match_functions_files_and_modules() {
    let program = Program::from_text("leaks.cc", LEAKS);
    let traced = program.trace(&[]);
    for (rule, sizes) in LSAN_RULES {
        assert_eq!(suppressed(&traced, rule), sizes, "{rule}");
    }
    assert_eq!(suppressed(&traced, format!("leak:^{}$", program.path().display())), ALL);
}

#[test]
#[cfg_attr(lacks = "lsan", ignore = "needs LeakSanitizer")]
fn leak_sanitizer_agrees() {
    let program = Program::from_text("leaks.cc", LEAKS);
    let build = "g++ -g -O0 -fno-builtin -fsanitize=leak leaks.cc -o sanitized && ./sanitized";
    let found = finish(Command::new("sh").args(["-c", build]).current_dir(program.folder()));
    assert!(found.stderr.contains("Direct leak"), "{found:?}");
    // Older releases report what a suppressed block points to.
    for (rule, sizes) in LSAN_RULES.into_iter().filter(|(rule, _)| !rule.contains("owner")) {
        std::fs::write(program.folder().join("rules"), format!("{rule}\n")).unwrap();
        let mut sanitized = Command::new(program.folder().join("sanitized"));
        sanitized
            .env("LSAN_OPTIONS", "suppressions=rules:fast_unwind_on_malloc=0")
            .current_dir(program.folder());
        let report = finish(&mut sanitized).stderr;
        let hidden: Vec<_> =
            ALL.into_iter().filter(|size| !report.contains(&format!("of {size} byte"))).collect();
        assert_eq!(hidden, sizes, "{rule}: {report}");
    }
}

#[test]
fn valgrind_rules_match_from_the_allocator_outwards() {
    let program = Program::from_text("leaks.cc", LEAKS);
    let traced = program.trace(&[]);
    for (rule, sizes) in [
        ("fun:_Znam fun:_ZN3net5Cache3addEi", &[101][..]),
        ("... fun:_ZN3net5Cache3add*", &[101, 102]),
        ("fun:_Zna? fun:_ZN3net5CacheC1Ev", &[106]),
        ("fun:_Znam fun:_ZN3net5CacheC2Ev", &[106]),
        ("fun:owner", &[]),
        ("fun:malloc fun:main", &[]),
        ("match-leak-kinds:definite fun:malloc fun:owner", &[103, 104]),
        ("match-leak-kinds:reachable,possible fun:malloc", &[]),
        ("match-leak-kinds:indirect fun:malloc", &[104]),
        ("fun:calloc fun:copy", &[105]),
        ("fun:calloc fun:tiny fun:copy", &[105]),
        ("obj:*/vgpreload_memcheck*.so obj:*/libc.so* fun:copy", &[7]),
        ("fun:* src:leaks.cc:10", &[102]),
        ("... src:leaks.cc", &ALL),
    ] {
        assert_eq!(suppressed(&traced, valgrind_rule(rule)), sizes, "{rule}");
    }
}

#[test]
#[cfg_attr(lacks = "valgrind", ignore = "needs Valgrind")]
fn rules_pass_between_valgrind_and_gpuleak() {
    let program = Program::from_text("leaks.cc", LEAKS);
    let traced = program.trace(&[]);
    let valgrind = |options: &[&str]| {
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--leak-check=full", "--error-exitcode=9"]).args(options).arg(program.path());
        finish(valgrind.current_dir(traced.folder()))
    };
    for options in [&[][..], &["-v", "-v", "--time-stamp=yes"]] {
        let log = valgrind(&[options, &["--gen-suppressions=all"]].concat()).stderr;
        assert_eq!(suppressed(&traced, &log), ALL, "{log}");
    }

    std::fs::write(traced.folder().join("ours"), with_rules(&traced, "", &["suppress"]).stdout).unwrap();
    let checked = valgrind(&["--suppressions=ours"]);
    assert!(checked.status.success(), "{}", checked.stderr);
}

#[test]
fn a_written_rule_suppresses_its_leak_alone() {
    let program = Program::from_text("leaks.cc", LEAKS);
    let traced = program.trace(&[]);
    let written = |arguments: &[&str]| with_rules(&traced, "", arguments);
    for (number, sizes) in [("1", [106]), ("2", [105]), ("6", [101])] {
        assert_eq!(suppressed(&traced, written(&["suppress", "--leak", number]).stdout), sizes);
    }
    assert_eq!(with_rules(&traced, written(&["suppress"]).stdout, &["check"]).status.code(), Some(0));
    assert!(written(&["suppress", "--leak", "8"]).stderr.contains("no leak 8"));
}

#[test]
fn python_frames_match() {
    let script = "import ctypes\nlibc = ctypes.CDLL(None)\nlibc.malloc.restype = None\n\
                  def known():\n    for _ in range(20): libc.malloc(1001)\n\
                  def fresh():\n    for _ in range(20): libc.malloc(500)\nknown()\nfresh()\n";
    let program = Program::from_text("script.py", script);
    let traced = program.trace(&[]);
    let written = with_rules(&traced, "", &["suppress", "--leak", "1"]).stdout;
    for rule in ["leak:^known$", &valgrind_rule("fun:malloc ... fun:known"), &written] {
        let report = json(&traced, rule);
        let hidden = report["suppressions"][0]["bytes"].as_u64().unwrap();
        assert!(hidden > 0 && hidden.is_multiple_of(1001) && report["result"] == "leaks", "{rule}: {hidden}");
    }
}

#[test]
fn untidy_files_read_the_same_and_mistakes_have_a_place() {
    let program = Program::from_text("leaks.cc", LEAKS);
    let traced = program.trace(&[]);
    let tidy = format!("# known\nleak:tiny\n{}leak:gone\n", valgrind_rule("fun:malloc fun:strdup"));
    let untidy = format!("\u{feff}{}", tidy.replace('\n', " \t\r\n\r\n  "));
    let utf16: Vec<u8> = untidy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shared = format!("function:main\n{{\nzero\nMemcheck:UnsafeZeroSize\nfun:malloc\n}}\n{tidy}");
    for rules in [tidy.as_bytes(), untidy.as_bytes(), &utf16, shared.as_bytes()] {
        assert_eq!(suppressed(&traced, rules), [7, 105]);
    }
    let text = with_rules(&traced, &tidy, &["report"]).stdout;
    assert!(text.contains("rules.supp:2: leak:tiny: 105 B in 1 object\n"), "{text}");
    assert!(text.contains("matched nothing:\n  rules.supp:9: leak:gone\n"), "{text}");
    let refused = with_rules(&traced, "leak:a\n\nlaek:b", &["check"]);
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("rules.supp:3: "), "{refused:?}");
}

#[test]
fn the_configuration_and_the_options_add_up() {
    let program = Program::from_text("leaks.cc", LEAKS);
    std::fs::create_dir(program.folder().join("ci")).unwrap();
    for (name, text) in [
        ("ci/gpuleak.toml", "version = 1\nsuppressions = ['a']"),
        ("ci/a", "leak:Cache"),
        ("b", "leak:copy"),
        ("c", "leak:owner"),
    ] {
        std::fs::write(program.folder().join(name), text).unwrap();
    }
    let check = ["check", "--config", "ci/gpuleak.toml", "--suppressions", "b", "--suppressions", "c"];
    assert_eq!(finish(&mut program.under(&check)).status.code(), Some(0));
    assert_eq!(finish(&mut program.under(&check[..5])).status.code(), Some(1));
}

#[test]
fn written_rules_cover_growth_gpu_memory_and_linked_structures() {
    for (name, mode) in [
        ("growth/cache.cc", "kept"),
        ("cuda/every_memory.cu", "lost"),
        ("host/lost_structures.c", "ring-with-head"),
    ] {
        let program = Program::from_file(name);
        let traced = program.trace(&[mode]);
        let before = json(&traced, "");
        let after = json(&traced, with_rules(&traced, "", &["suppress"]).stdout);
        let leaks: usize =
            ["lost", "indirect", "growing"].map(|each| groups(&before, each).len()).iter().sum();
        assert!(leaks > 0 && after["result"] == "clean", "{name}: {leaks}, {}", after["findings"]);
        assert_eq!(groups(&after, "suppressed").len(), leaks, "{name}");
    }
}
