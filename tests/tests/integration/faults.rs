//! Kills, and resources that run out.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use fastrand::Rng;
use gpuleak_tests::{Ended, Program, finish, gpuleak, release, shim};
use serde_json::Value;

const INCONCLUSIVE: i32 = 3;

#[test]
fn a_kill_loses_no_block() {
    const KILLS: usize = 200;
    let program = Program::from_file("hazards/_killed_at.c");
    let mut seeded = Rng::with_seed(1);
    for run in 0..KILLS {
        // With many stacks, the kill also falls on the file's growth.
        let arguments = [1 + seeded.usize(..6000), if run % 5 == 0 { 5 } else { 2 }];
        let ended = finish(program.preloaded().args(arguments.map(|number| number.to_string())));
        assert_eq!(ended.status.signal(), Some(libc::SIGKILL), "{ended:?}");
    }
    let report = finish(
        gpuleak().args(["report", "--all", "--format", "json", "gpuleak-out"]).current_dir(program.folder()),
    );
    assert!(report.status.success(), "{}", report.stderr);
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let processes = report["processes"].as_array().unwrap();
    assert_eq!(processes.len(), KILLS);
    let mut in_all = 0;
    for process in processes {
        let counts = std::fs::read(program.folder().join(format!("counts.{}", process["pid"]))).unwrap();
        let counts = counts.as_chunks().0;
        let returned: u64 = counts.iter().map(|&count| u64::from_ne_bytes(count)).sum();
        let is_kept =
            |group: &&Value| group["api"] == "calloc" && group["frames"].to_string().contains("\"take\"");
        let kept = process["groups"].as_array().unwrap().iter().filter(is_kept);
        let recorded: u64 = kept.map(|group| group["objects"].as_u64().unwrap()).sum();
        // Each thread may have one more that it had not yet counted.
        let possible = returned..=returned + counts.len() as u64;
        assert!(possible.contains(&recorded), "{}: {recorded} is not in {possible:?}", process["command"]);
        in_all += returned;
    }
    assert!(in_all > 0, "every kill came before the first block");
}

/// Gates `program`, after the shell has run `setup`, with its traces in `out`.
fn check_after(mut shell: Command, setup: &str, program: &Program, argument: &str) -> Ended {
    shell.arg("-c").arg(format!("{setup} && exec \"$@\"")).arg("sh").arg(release().join("gpuleak"));
    // The part that is recorded would otherwise be growth, or not, by its pace.
    shell.args(["check", "--growth-bytes=1G", "--growth-blocks=1000000"]);
    shell.args(["-o", "out/traces", "--"]).arg(program.path()).arg(argument);
    finish(shell.current_dir(program.folder()))
}

fn assert_ran_on(ended: &Ended, cause: &str) {
    assert_eq!((ended.status.code(), ended.stdout.as_str()), (Some(INCONCLUSIVE), "done\n"), "{ended:?}");
    let of_shim =
        |line: &&str| line.starts_with("gpuleak: recording ") || line.starts_with("gpuleak: process ");
    let said: Vec<_> = ended.stderr.lines().filter(of_shim).collect();
    assert!(matches!(said[..], [line] if line.contains(cause)), "{ended:?}");
}

fn hungry() -> Program {
    Program::from_file("hazards/_hungry.c")
}

#[test]
#[cfg_attr(lacks = "namespaces", ignore = "needs permission to unshare")]
fn a_full_disk() {
    // The mount is in a namespace of its own, so it goes with the process.
    let shell = || {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh"]);
        unshare
    };
    let program = hungry();
    let mount = |kib: u32| format!("mkdir -p out && mount -t tmpfs -o size={kib}k small out");
    for kib in [4, 300] {
        assert_ran_on(&check_after(shell(), &mount(kib), &program, ""), "no space left");
    }
}

#[test]
fn a_file_size_limit() {
    let program = hungry();
    for blocks in [32, 600] {
        let ended = check_after(Command::new("sh"), &format!("ulimit -f {blocks}"), &program, "");
        assert_ran_on(&ended, "file size limit");
    }
}

#[test]
fn an_address_space_limit() {
    let program = hungry();
    assert_ran_on(&check_after(Command::new("sh"), "true", &program, "confined"), "address space");
    // At some of these, the tables would just fit and leave the program nothing.
    for mib in 8..32 {
        let limited = format!("ulimit -v {} && LD_PRELOAD=$0 exec \"$1\"", mib << 10);
        let mut shell = Command::new("sh");
        let ended =
            finish(shell.args(["-c", &limited]).args([shim(), program.path()]).current_dir(program.folder()));
        assert!(ended.status.success() && ended.stdout == "done\n", "{mib} MiB: {ended:?}");
    }
}

#[test]
fn an_unwritable_folder() {
    // Permissions would not stop root.
    assert_ran_on(&check_after(Command::new("sh"), "touch out", &hungry(), ""), "not a folder");
}
