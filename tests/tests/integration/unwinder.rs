//! The cached unwinder and its memo, held to libgcc's (through `backtrace`) on every allocation.

use std::process::Command;

use gpuleak_tests::{Program, finish, groups, shim};

fn assert_agrees(command: &mut Command, at_least: u64) {
    let traces = tempfile::tempdir().unwrap();
    command.env("LD_PRELOAD", shim()).env("GPULEAK_OUT", traces.path()).env("GPULEAK_CHECK_UNWINDER", "1");
    let ended = finish(command);
    assert!(ended.status.success(), "{ended:?}");
    let tallies: Vec<Vec<u64>> = (ended.stderr.lines())
        .filter(|line| line.contains("compared with libgcc's"))
        .map(|line| line.split(' ').filter_map(|word| word.parse().ok()).collect())
        .collect();
    assert!(tallies.iter().map(|tally| tally[0]).sum::<u64>() >= at_least, "{ended:?}");
    assert!(tallies.iter().all(|tally| tally[1] == 0), "{ended:?}");
}

#[test]
fn agrees_on_python() {
    let script = "import asyncio, decimal, json, re, threading, unittest\n\
        work = lambda: [json.loads(json.dumps({'a': [str(n)] * 20})) for n in range(500)]\n\
        threads = [threading.Thread(target=work) for _ in range(3)]\n\
        [thread.start() for thread in threads], [thread.join() for thread in threads]";
    assert_agrees(Command::new("python3").args(["-c", script]).env("PYTHONMALLOC", "malloc"), 100_000);
}

#[test]
fn agrees_on_the_cxx_compiler() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("sort.cc");
    std::fs::write(
        &source,
        "#include <map>\n#include <string>\nint f(std::map<std::string, int> m) { return m[\"a\"]; }",
    )
    .unwrap();
    assert_agrees(Command::new("g++").args(["-O1", "-S", "-o", "-"]).arg(source), 50_000);
}

/// The same return addresses at the same depth, with other callers above, must not be taken for each other.
const ODD_FRAMES: &str = r#"
// build: -O2
#include "case.h"
#include <alloca.h>
#include <csignal>
#include <stdexcept>
#include <ucontext.h>
FRAME void leaf() { void *block = malloc(8); USE(block); free(block); }
FRAME void variable(int n) { char *room = (char *)alloca(n); USE(room); leaf(); USE(room); }
FRAME void realigned(int n) { alignas(64) char fixed[64]; char room[n]; USE(fixed); USE(room); leaf(); USE(room); }
FRAME void left(int n) { variable(256 - n); USE(n); }
FRAME void right(int n) { char *room = (char *)alloca(n); USE(room); variable(256 - n); USE(room); }
FRAME void handler(int) { realigned(10); }
FRAME void thrower() { throw std::runtime_error("long enough to be allocated on the heap"); }
int main() {
  static char spare[65536], fiber_stack[65536];
  stack_t alternate = {spare, 0, sizeof spare};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_handler = handler;
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR2, &action, nullptr);
  for (int n = 1; n < 250; n++) {
    left(n), right(n), realigned(n), raise(SIGUSR1), raise(SIGUSR2);
    try { thrower(); } catch (...) {}
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {fiber_stack, 0, sizeof fiber_stack}, fiber.uc_link = &home;
    makecontext(&fiber, leaf, 0);
    swapcontext(&home, &fiber);
  }
}"#;

#[test]
fn agrees_on_odd_frames() {
    assert_agrees(&mut Program::from_text("odd.cc", ODD_FRAMES).plain(), 1500);
}

/// Paths that part in many places, in an order that repeats and then doesn't, on threads that take
/// over each other's recorders while their stacks differ.
const MANY_PATHS: &str = r#"
// build: -O2
#include "case.h"
#include <pthread.h>
FRAME void go(unsigned path, int left);
template <int Bytes, int Twin> FRAME void frame(unsigned path, int left) { char room[Bytes]; USE(room); go(path, left); USE(room); }
FRAME void go(unsigned path, int left) {
  static void (*const next[])(unsigned, int) = {frame<16, 0>, frame<16, 1>, frame<32, 0>, frame<48, 0>};
  if (left) next[path & 3](path >> 2, left - 1);
  else { void *block = malloc(8); USE(block); free(block); }
  USE(left);
}
void *work(void *seed) {
  unsigned state = (size_t)seed;
  for (int n = 0; n < 3000; n++) go(n < 1000 ? n % 50 * 2654435761u : rand_r(&state), n % 5 + 2);
  return nullptr;
}
int main() {
  work(nullptr);
  for (size_t round = 0; round < 8; round++) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, (64 + 16 * (round % 3)) << 12);
    REQUIRE(!pthread_create(&thread, &attributes, work, (void *)round) && !pthread_join(thread, nullptr));
    usleep(1000);
  }
}"#;

#[test]
fn agrees_on_paths_that_look_alike() {
    assert_agrees(&mut Program::from_text("paths.cc", MANY_PATHS).plain(), 27_000);
}

#[test]
fn agrees_on_them_with_frame_pointers() {
    let text = MANY_PATHS.replace("-O2", "-O2 -fno-omit-frame-pointer");
    assert_agrees(&mut Program::from_text("paths.cc", &text).plain(), 27_000);
}

/// Each argument on the stack gives the caller a row of unwind rules, so neighbouring calls differ.
const MANY_ROWS: &str = r#"
// build: -O2
#include "case.h"
FRAME void take(int count, ...) { void *block = malloc(8); USE(block); free(block); USE(count); }
#define THREE(n) if (mask >> n % 16 & 1) { take(n); take(n, 1, 2, 3, 4, 5, 6); take(n, 1, 2, 3, 4, 5, 6, 7, 8, 9); }
#define TEN(n) THREE(n##0) THREE(n##1) THREE(n##2) THREE(n##3) THREE(n##4) THREE(n##5) THREE(n##6) THREE(n##7) THREE(n##8) THREE(n##9)
FRAME void constructor(unsigned mask) { TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) USE(mask); }
int main(void) {
  for (unsigned mask = 0x8000; mask; mask >>= 3) constructor(mask);
  constructor(~0u);
}"#;

#[test]
fn agrees_on_a_function_with_many_rows() {
    assert_agrees(&mut Program::from_text("rows.c", MANY_ROWS).plain(), 270);
}

#[test]
fn a_stack_is_whole_up_to_the_depth_and_marked_beyond_it() {
    let text = "#include \"case.h\"\nFRAME void descend(int n) { if (n) descend(n - 1); else USE(malloc(5)); USE(n); }\n\
        int main(int argc, char **argv) { descend(atoi(argv[1])); }";
    let program = Program::from_text("deep.c", text);
    for (calls, depth, cut) in [("400", None, false), ("600", None, true), ("600", Some("1000"), false)] {
        let mut command = program.preloaded();
        let traced = gpuleak_tests::Traced::record(
            command.arg(calls).envs(depth.map(|depth| ("GPULEAK_DEPTH", depth))),
        );
        let report = traced.json();
        let frames = groups(&report, "lost")[0]["frames"].as_array().unwrap();
        assert_eq!(frames.iter().any(|frame| frame["function"] == "main"), !cut);
        assert_eq!(groups(&report, "lost")[0]["cut"].is_null(), !cut);
    }
}
