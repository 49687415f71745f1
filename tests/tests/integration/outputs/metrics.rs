//! Prometheus's text format.

use std::process::Command;

use gpuleak_tests::Program;

use super::readers::output;
use super::runs::Written;

const POOLS: &str = r#"
#include "case.h"
#include <cuda_runtime.h>
void *weights, *chunk;
const char *pool = "a \"pool\"\\\n";
FRAME void lose() { void *scores; cudaMalloc(&scores, 6 << 20); }
FRAME void wipe() { char stack[65536] = {}; USE(stack); }
int main() {
  cudaMalloc(&chunk, 8 << 20);
  IF_TRACED("gpuleak_pool_reserve", void (*)(const char *, void *, size_t), pool, chunk, 8 << 20);
  IF_TRACED("gpuleak_pool_alloc", void (*)(const char *, void *, size_t), pool, weights = chunk, 1 << 20);
  lose();
  wipe();
}"#;

#[test]
#[cfg_attr(lacks = "promtool", ignore = "needs promtool")]
fn metrics_have_devices_and_pools_of_any_name() {
    let program = Program::from_text("pools.cu", POOLS);
    let written = Written::by(&["prometheus"], |write| program.under(&[&["check"], write].concat()));
    let metrics = written.text("prometheus");
    for end in [
        r#"device="0",memory="device",verdict="lost"} 6291456"#,
        r#"memory="device",pool="a \"pool\"\\\\n"} 8388608"#,
        r#"memory="device",pool="a \"pool\"\\\\n"} 1048576"#,
    ] {
        assert!(metrics.lines().any(|line| line.ends_with(end)), "{end}\n{metrics}");
    }
    output(Command::new("sh").args(["-c", "promtool check metrics <\"$0\""]).arg(written.path("prometheus")));
}
