//! gpuleak as cargo and pip install it. `scripts/installs` has to run first.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use gpuleak_tests::{finish, finish_within, programs, release, runner};
use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const LEAK: &str = "Leak of 800 bytes in 10 objects";
const SUITE_LIMIT: Duration = Duration::from_secs(900);

fn installed(path: &str) -> PathBuf {
    let path = release().with_file_name("installs").join(path);
    assert!(path.exists(), "there is no {}; run scripts/installs", path.display());
    path
}

/// A folder to work in, which is also the user's cache.
struct Home(TempDir);

impl Home {
    fn new() -> Home {
        Home(TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("XDG_CACHE_HOME", self.path("cache")).current_dir(&self.0);
        command
    }

    fn library_of(&self, gpuleak: &Path) -> PathBuf {
        let library = PathBuf::from(succeed(self.command(gpuleak).arg("lib-path")).trim_end());
        assert!(library.starts_with(self.path("cache")), "the library is {}", library.display());
        library
    }
}

fn succeed(command: &mut Command) -> String {
    let ended = finish_within(command, SUITE_LIMIT);
    assert!(ended.status.success(), "{command:?}: {}\n{}{}", ended.status, ended.stdout, ended.stderr);
    ended.stdout
}

fn assert_finds_the_examples_leak(gpuleak: &Path, compiler: &Path) {
    let home = Home::new();
    fs::write(home.path("gpuleak.h"), succeed(home.command(gpuleak).arg("header"))).unwrap();
    let source = format!("{ROOT}/examples/service.c");
    succeed(home.command(compiler).args(["-g", "-I.", &source, "-o", "service", "-ldl"]));

    let checked = finish(home.command(gpuleak).args(["check", "--", "./service"]));
    assert_eq!(checked.status.code(), Some(1), "{checked:?}");
    let leaks: Vec<_> = checked.stderr.lines().filter(|line| line.starts_with("Leak of")).collect();
    assert!(leaks.len() == 1 && leaks[0].starts_with(LEAK), "{checked:?}");
    let is_its_frame = |line: &str| line.contains("handle_request ") && line.contains("service.c:");
    assert!(checked.stderr.lines().any(is_its_frame), "{checked:?}");

    let mut preloaded = home.command(home.path("service"));
    preloaded.env("PATH", "/nowhere").env("GPULEAK_REPORT", "1").env("LD_PRELOAD", home.library_of(gpuleak));
    let reported = finish(&mut preloaded);
    assert!(reported.status.success() && reported.stderr.contains(LEAK), "{reported:?}");
}

#[test]
fn cargos_install_finds_the_examples_leak() {
    assert_finds_the_examples_leak(&installed("by-cargo/bin/gpuleak"), "cc".as_ref());
}

#[test]
fn pips_install_finds_the_examples_leak() {
    assert_finds_the_examples_leak(&installed("by-pip/bin/gpuleak"), "cc".as_ref());
}

#[test]
fn a_pytest_run_tests_the_python_module() {
    let home = Home::new();
    succeed(home.command("cp").args(["-r", &format!("{ROOT}/python/tests"), "."]));
    let printed = succeed(home.command(installed("by-pip/bin/pytest")).args(["-q", "--gpuleak", "tests"]));
    assert!(!printed.contains(" skipped"), "{printed}");
}

/// maturin checks the executable's symbols, and can't see those of the library inside it.
#[test]
fn the_wheels_library_needs_no_glibc_after_2_28() {
    let home = Home::new();
    let symbols =
        succeed(home.command("objdump").arg("-T").arg(home.library_of(&installed("by-pip/bin/gpuleak"))));
    let minor = |rest: &str| rest.split(|each: char| !each.is_ascii_digit()).next()?.parse::<u32>().ok();
    let newest = symbols.split("GLIBC_2.").skip(1).filter_map(minor).max().unwrap();
    assert!(newest <= 28, "it needs glibc 2.{newest}");
}

/// Puts the wheel's `gpuleak` into `bin`, with a `gcc` and a `g++`, all set to use the old glibc.
fn home_on_old_glibc() -> Home {
    let (home, old) = (Home::new(), std::env::var("TEST_GLIBC").unwrap());
    let system = format!("{old}/x86_64-conda-linux-gnu/sysroot/lib64");
    let (loader, libraries) = (format!("{system}/ld-linux-x86-64.so.2"), format!("{system}:{old}/lib"));
    succeed(home.command("install").arg("-D").arg(installed("by-pip/bin/gpuleak")).arg("bin/gpuleak"));
    let patch = ["--set-interpreter", &loader, "--force-rpath", "--set-rpath", &libraries, "bin/gpuleak"];
    succeed(home.command(format!("{old}/bin/patchelf")).args(patch));
    for compiler in ["gcc", "g++"] {
        let script = format!(
            "#!/bin/sh\nexec '{old}/bin/x86_64-conda-linux-gnu-{compiler}' -D_GNU_SOURCE \"$@\" -lrt \
             '-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={libraries}'\n"
        );
        // A file that this process writes may still be open in another thread's child, and then can't be run.
        fs::write(home.path("script"), script).unwrap();
        succeed(home.command("install").args(["script", &format!("bin/{compiler}")]));
    }
    home
}

#[test]
#[cfg_attr(lacks = "old_glibc", ignore = "needs glibc 2.28 in TEST_GLIBC")]
fn the_wheel_finds_the_examples_leak_on_glibc_2_28() {
    let home = home_on_old_glibc();
    let said = succeed(home.command(home.path("bin/gpuleak")).arg("doctor"));
    assert!(said.contains("glibc is 2.28.") && said.contains("can be traced"), "{said}");
    assert_finds_the_examples_leak(&home.path("bin/gpuleak"), &home.path("bin/gcc"));
}

#[test]
#[cfg_attr(lacks = "old_glibc", ignore = "needs glibc 2.28 in TEST_GLIBC")]
fn host_programs_pass_with_the_wheels_library_on_glibc_2_28() {
    let home = home_on_old_glibc();
    // The release build writes the reports, since the wheel's analyzer was not optimized.
    let tested = [home.library_of(&home.path("bin/gpuleak")), release().join("gpuleak")];
    succeed(home.command("cp").args(tested).arg("."));

    let hazards = fs::read_dir(programs().join("hazards")).unwrap().map(|entry| entry.unwrap().path());
    let hazards = hazards.filter(|path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        // The old system has no jemalloc.
        (name.ends_with(".c") || name.ends_with(".cc"))
            && !name.starts_with('_')
            && name != "linked_jemalloc.cc"
    });
    let mut runner = runner();
    runner.arg("--gpuleak").arg(home.path("gpuleak")).arg("--cache").arg(home.path("double"));
    runner
        .args(["host", "cuda/ways_in.cu", "cuda/every_memory.cu"].map(|path| programs().join(path)))
        .args(hazards);
    runner.env("PATH", format!("{}:{}", home.path("bin").display(), std::env::var("PATH").unwrap()));
    // Straight to stderr, since the harness hides what a passing test prints.
    for line in succeed(&mut runner).lines().filter(|line| line.starts_with("skipped")) {
        writeln!(std::io::stderr(), "{line}").unwrap();
    }
}
