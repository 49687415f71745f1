//! The shim's other paths, on an emulated processor that has neither AES nor AVX.

use std::process::Command;

use gpuleak_tests::{Program, finish, shim};

#[test]
#[cfg_attr(lacks = "qemu", ignore = "needs qemu-x86_64")]
fn the_first_x86_64_gets_right_stacks_and_a_wiped_one() {
    for file in ["hazards/wiped_stack.cc", "hazards/tls_descriptor.c"] {
        let (program, mut emulator) = (Program::from_file(file), Command::new("qemu-x86_64"));
        emulator
            .args(["-cpu", "qemu64", "-E", &format!("LD_PRELOAD={}", shim().display())])
            .arg(program.path());
        emulator.env("GPULEAK_OUT", program.folder().join("out")).env("GPULEAK_CHECK_UNWINDER", "1");
        let ended = finish(emulator.current_dir(program.folder()));
        assert!(ended.status.success(), "{file}: {ended:?}");
        assert!(ended.stderr.contains("compared with libgcc's, and 0 differed"), "{file}: {ended:?}");
    }
}
