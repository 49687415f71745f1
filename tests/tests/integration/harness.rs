//! The harness's own tests.

use std::process::Command;

use gpuleak_tests::{Program, finish, groups};

#[test]
fn the_runner_tells_right_reports_from_wrong() {
    let mut python = Command::new("python3");
    python.args(["-B", "-m", "unittest", "runner.test_expect"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let ended = finish(&mut python);
    assert!(ended.status.success(), "{}", ended.stderr);
}

#[test]
fn a_rust_test_can_trace_a_program_on_the_double() {
    let text = "int main() { void *block; cudaMalloc(&block, 7); block = nullptr; return cudaFree(block); }";
    let program = Program::from_text("lose.cu", text);
    let traced = program.trace(&[]);
    assert!(traced.ended.status.success(), "{:?}", traced.ended);
    assert_eq!(traced.files().len(), 1);
    let report = traced.json();
    let sizes: Vec<_> = groups(&report, "lost").iter().map(|group| group["bytes"].as_u64()).collect();
    assert_eq!(sizes, [Some(7)]);
}
