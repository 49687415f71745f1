//! Python frames, on each interpreter.

use std::collections::BTreeMap;
use std::process::Command;

use gpuleak_tests::{Program, Traced, finish, programs, shim};
use serde_json::{Value, json};

include!(concat!(env!("OUT_DIR"), "/pythons.rs"));

on_each_python!(
    names_and_lines_equal_tracebacks_and_stand_in_place,
    a_cut_stack_keeps_its_python_frames,
    exec_in_a_loop_does_not_grow_the_trace,
    daemon_threads_go_on_allocating_through_finalization,
);
on_each_libpython!(an_interpreter_that_is_loaded_later_and_again_is_read);

fn trace(command: &mut Command) -> Traced {
    let traced = Traced::record(command.env("LD_PRELOAD", shim()).env("PYTHONDONTWRITEBYTECODE", "1"));
    assert!(traced.ended.status.success(), "{command:?}: {}\n{}", traced.ended.status, traced.ended.stderr);
    traced
}

fn groups_of<'a>(report: &'a Value, api: &str) -> Vec<&'a Value> {
    let processes = report["processes"].as_array().unwrap().iter();
    processes
        .flat_map(|process| process["groups"].as_array().unwrap())
        .filter(|group| group["api"] == api)
        .collect()
}

fn frames(group: &Value) -> &[Value] {
    group["frames"].as_array().unwrap()
}

fn python_frames(group: &Value) -> Value {
    let python = frames(group).iter().filter(|frame| frame["language"] == "python");
    python.map(|frame| json!([frame["function"], frame["file"], frame["line"]])).collect()
}

fn position(group: &Value, function: &str) -> Option<usize> {
    frames(group)
        .iter()
        .position(|frame| frame["function"].as_str().is_some_and(|name| name.contains(function)))
}

fn names_and_lines_equal_tracebacks_and_stand_in_place(python: &str) {
    let traced = trace(Command::new(python).arg(programs().join("python/_tracebacks.py")));
    let report = traced.json();
    let groups = groups_of(&report, "valloc");
    let mut surplus = BTreeMap::<String, i64>::new();
    for line in traced.ended.stdout.lines() {
        *surplus.entry(serde_json::from_str::<Value>(line).unwrap().to_string()).or_default() -= 1;
    }
    assert!(surplus.len() > 400, "{}", traced.ended.stderr);
    for group in &groups {
        *surplus.entry(python_frames(group).to_string()).or_default() += group["objects"].as_i64().unwrap();
    }
    surplus.retain(|_, count| *count != 0);
    assert!(surplus.is_empty(), "reported less expected: {surplus:#?}");

    let callback = groups.iter().find(|group| position(group, "qsort").is_some()).unwrap();
    let languages =
        |range: std::ops::Range<usize>| python_frames(&json!({ "frames": frames(callback)[range] }));
    let qsort = position(callback, "qsort").unwrap();
    let (inner, outer) = (languages(0..qsort), languages(qsort..frames(callback).len()));
    assert_eq!((inner.as_array().unwrap().len(), &outer[0][0]), (1, &json!("sort")), "{callback:#}");
    for group in groups {
        for pair in frames(group).windows(2).filter(|pair| pair[0]["language"] == "python") {
            let caller = pair[1]["function"].as_str().filter(|_| pair[1]["language"] == "native");
            let in_loop = |name: &str| name.contains("_PyEval_EvalFrameDefault");
            // Inlined functions come before the one that holds them, and a cold part may have no name.
            let holder = frames(group).iter().rfind(|frame| frame["address"] == pair[1]["address"]).unwrap();
            assert!(caller.is_none() || in_loop(holder["function"].as_str().unwrap()), "{group:#}");
        }
        assert_eq!(frames(group).last().unwrap()["language"], "native", "{group:#}");
    }
}

fn a_cut_stack_keeps_its_python_frames(python: &str) {
    let script = "import ctypes\ndef f(n): return f(n - 1) if n else ctypes.CDLL(None).valloc(1)\nf(9)";
    let report = trace(Command::new(python).args(["-c", script]).env("GPULEAK_DEPTH", "3")).json();
    let group = groups_of(&report, "valloc")[0];
    assert_eq!(python_frames(group), Value::Array(vec![json!(["f", "<string>", 2]); 3]));
    assert_eq!(group["cut"], "too-deep");
}

fn exec_in_a_loop_does_not_grow_the_trace(python: &str) {
    let script =
        "import sys\nfor n in range(int(sys.argv[1])): exec(f'def f{n % 3}(): bytearray(999)\\nf{n % 3}()')";
    let size = |rounds| {
        let traced = trace(Command::new(python).args(["-c", script, rounds]));
        traced.files()[0].metadata().unwrap().len()
    };
    // One more code object, stack and site for each round would take 4 MB.
    assert!(size("20000") < size("1000") + (1 << 20));
}

fn daemon_threads_go_on_allocating_through_finalization(python: &str) {
    let library = Program::from_file("python/_churn.c");
    let script = "import ctypes, threading, time
def work(): ctypes.CDLL('./libpart.so').churn()
for _ in range(3): threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
assert threading.active_count() == 4";
    // The debug allocator overwrites what is freed, such as a thread's state.
    trace(
        Command::new(python).args(["-c", script]).env("PYTHONMALLOC", "debug").current_dir(library.folder()),
    );
}

fn an_interpreter_that_is_loaded_later_and_again_is_read(python: &str, library: &str) {
    let embedder = Program::from_file("python/_embedder.c");
    let script = "import os
if 'AGAIN' in os.environ:
    os.putenv('LARGE', 'x' * 100000)
    os._exit(0)
os.environ['AGAIN'] = '1'";
    let home = finish(Command::new(python).args(["-c", "import sys; print(sys.base_prefix, end='')"])).stdout;
    let report = trace(embedder.plain().args([library, script]).env("PYTHONHOME", home)).json();
    let groups = groups_of(&report, "malloc");
    let kept = groups.iter().find(|group| group["bytes"] == "LARGE=\0".len() + 100000);
    assert_eq!(python_frames(kept.unwrap()), json!([["<module>", "<string>", 3]]));
}
