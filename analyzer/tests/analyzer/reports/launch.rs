//! `run`, `check -- CMD` and `lib-path`, with an empty library in the shim's place.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::workspace::*;

struct Installation {
    workspace: Workspace,
    program: PathBuf,
}

impl Installation {
    fn new(prefix: &str) -> Installation {
        let workspace = Workspace::new();
        let prefix = workspace.path(prefix);
        let program = prefix.join("bin/gpuleak");
        ["bin", "lib"].iter().for_each(|folder| std::fs::create_dir_all(prefix.join(folder)).unwrap());
        std::fs::hard_link(env!("CARGO_BIN_EXE_gpuleak"), &program).unwrap();
        let mut gcc = Command::new("gcc");
        assert!(
            gcc.args(["-shared", "-xc", "/dev/null", "-o"])
                .arg(prefix.join("lib/libgpuleak.so"))
                .status()
                .unwrap()
                .success()
        );
        Installation { workspace, program }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(self.workspace.path("")).env("TMPDIR", self.workspace.path(""));
        command.env_remove("GPULEAK_OUT");
        command
    }

    fn shell(&self, subcommand: &str, script: &str) -> Output {
        finish(&mut self.command(&[subcommand, "-o", "out", "--", "sh", "-c", script]))
    }
}

#[test]
fn the_program_gets_the_shims_settings_and_keeps_its_stdout() {
    let installed = Installation::new("usr");
    let script = r#"echo "$LD_PRELOAD|$GPULEAK_OUT|$GPULEAK_QUIET|${GPULEAK_REPORT-unset}|${GPULEAK_RUN#????????????????:}|$$""#;
    let mut command = installed.command(&["run", "sh", "-c", script]);
    let output = finish(command.env("LD_PRELOAD", "libm.so.6").env("GPULEAK_REPORT", "1"));
    let fields: Vec<&str> = output.stdout.trim_end().split('|').collect();
    let path = |name| installed.workspace.path(name).canonicalize().unwrap().display().to_string();
    let preload = format!("{}:libm.so.6", path("usr/lib/libgpuleak.so"));
    assert_eq!(fields[..5], [&preload, &path("gpuleak-out"), "1", "unset", fields[5]]);
    assert_has(&output.stderr, "Nothing was traced");
}

#[test]
fn a_program_for_the_other_processor_is_refused_by_name() {
    const MACHINE: usize = 18;
    let installed = Installation::new("usr");
    let (machine, name) = if cfg!(target_arch = "x86_64") { (183, "aarch64") } else { (62, "x86-64") };
    let path = installed.workspace.path("other");
    std::fs::copy("/bin/true", &path).unwrap();
    let mut program = std::fs::read(&path).unwrap();
    program[MACHINE] = machine;
    std::fs::write(&path, program).unwrap();
    for (subcommand, status) in [("run", 126), ("check", 2), ("doctor", 1)] {
        let output = finish(&mut installed.command(&[subcommand, "--", "./other"]));
        assert_has(&(output.stdout + &output.stderr), &format!("is built for {name}, and this gpuleak for"));
        assert_eq!(output.status, status, "{subcommand}");
    }
}

#[test]
fn run_has_the_programs_status_and_check_the_gates() {
    let installed = Installation::new("usr");
    assert_eq!(installed.shell("run", "exit 7").status, 7);
    assert_eq!(installed.shell("run", "kill -9 $$").status, 137);
    assert_eq!(installed.shell("check", "exit 7").status, 4);
    assert_eq!(finish(&mut installed.command(&["run", "--", "./absent"])).status, 127);
    assert_eq!(finish(&mut installed.command(&["run", "--", "./out"])).status, 126);
    assert_eq!(finish(&mut installed.command(&["check", "--", "./absent"])).status, 2);
    assert_eq!(finish(&mut installed.command(&["check"])).status, 2);
}

#[test]
fn what_earlier_runs_left_does_not_count() {
    let installed = Installation::new("usr");
    installed.workspace.trace().write();
    std::fs::write(installed.workspace.path("out/old.gpuleak"), "damaged").unwrap();
    let output = installed.shell("check", "true");
    assert_has(&output.stderr, "inconclusive: Nothing was traced");
    assert_eq!(output.status, 3);
    let output = installed.shell("check", ": > out/new.gpuleak");
    assert_has(&output.stderr, "the disk was full");
    assert_eq!(output.status, 3);
}

#[test]
fn the_program_inherits_the_signal_mask_and_dispositions() {
    let installed = Installation::new("usr");
    for inherited in [&["--default-signal"][..], &["--ignore-signal=PIPE,INT,CHLD", "--block-signal=USR1"]] {
        let signals = |launcher: &[&str]| {
            let mut command = Command::new("env");
            command.args(inherited).args(launcher).args(["grep", "^Sig[BI]", "/proc/self/status"]);
            finish(command.current_dir(installed.workspace.path(""))).stdout
        };
        assert_has(&signals(&[]), "SigIgn");
        assert_eq!(signals(&[installed.program.to_str().unwrap(), "run", "--"]), signals(&[]));
    }
}

#[test]
fn a_signal_to_the_launcher_reaches_the_program_and_the_report_still_prints() {
    let installed = Installation::new("usr");
    let mut command = installed.command(&["run", "--", "sh", "-c", "echo ready; exec sleep 60"]);
    let mut launcher = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(launcher.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    // SAFETY: `kill` takes no pointer, and the child has not been reaped.
    unsafe { libc::kill(launcher.id() as i32, libc::SIGTERM) };
    let output = launcher.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(128 + libc::SIGTERM));
    assert_has(&String::from_utf8_lossy(&output.stderr), "gpuleak: inconclusive");
}

#[test]
fn a_library_under_a_path_with_spaces_and_colons_is_loaded() {
    let installed = Installation::new("my tools:1");
    assert_has(&installed.shell("run", "cat /proc/self/maps").stdout, "my tools:1/lib/libgpuleak.so");
    let path = finish(&mut installed.command(&["lib-path"])).stdout;
    assert!(!path.contains([' ', ':']) && PathBuf::from(path.trim_end()).is_file(), "{path}");
    std::fs::remove_file(installed.workspace.path("my tools:1/lib/libgpuleak.so")).unwrap();
    let output = finish(&mut installed.command(&["lib-path"]));
    assert_has(&output.stderr, "libgpuleak.so is neither in");
    assert_eq!(output.status, 2);
}
