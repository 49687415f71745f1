//! The shim's other paths, on an emulated processor that has neither AES nor AVX.

use std::process::Command;

use gpuleak_tests::{Program, finish, shim};

use crate::{Ran, Skipped};

pub fn the_first_x86_64_gets_right_stacks_and_a_wiped_one() -> Ran {
    let mut emulator = Command::new("qemu-x86_64");
    Command::new(emulator.get_program())
        .arg("--version")
        .output()
        .map_err(|_| Skipped("no qemu-x86_64".into()))?;
    let program = Program::from_file("hazards/wiped_stack.cc");
    emulator.args(["-cpu", "qemu64", "-E", &format!("LD_PRELOAD={}", shim().display())]).arg(program.path());
    let ended =
        finish(emulator.env("GPULEAK_OUT", program.folder().join("out")).env("GPULEAK_CHECK_UNWINDER", "1"));
    assert!(ended.status.success(), "{ended:?}");
    assert!(ended.stderr.contains("compared with libgcc's, and 0 differed"), "{ended:?}");
    Ok(())
}
