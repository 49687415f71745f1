//! The `gpuleak` command, which carries the shim inside it.

/// Empty in a debug build.
static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libgpuleak.so"));

fn main() -> std::process::ExitCode {
    gpuleak_analyzer::launch::carry(SHIM);
    gpuleak_analyzer::commands::main()
}
