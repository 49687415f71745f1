//! Where the things under test are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

const TESTS: &str = env!("CARGO_MANIFEST_DIR");

fn target() -> PathBuf {
    let test = std::env::current_exe().expect("the test's own path");
    test.ancestors().nth(3).expect("a test runs from <target>/<profile>/deps").to_owned()
}

/// The folder of the release build, which the first call brings up to date. A debug build of the
/// shim has other frames and stack sizes than the one that users preload.
pub fn release() -> &'static Path {
    static BUILT: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["build", "--release", "--target-dir"]).arg(target());
        let output = cargo.current_dir(Path::new(TESTS).join("..")).output().map_err(|e| e.to_string())?;
        match output.status.success() {
            true => Ok(target().join("release")),
            false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        }
    });
    built.as_ref().unwrap_or_else(|error| panic!("`cargo build --release` failed:\n{error}"))
}

/// The path of `libgpuleak.so`.
pub fn shim() -> PathBuf {
    release().join("libgpuleak.so")
}

/// The `gpuleak` command, without arguments.
pub fn gpuleak() -> Command {
    command(release().join("gpuleak"))
}

/// The folder of the programs with known answers.
pub fn programs() -> PathBuf {
    Path::new(TESTS).join("programs")
}

/// The interpreter that has the tests' Python packages.
pub fn python() -> PathBuf {
    std::env::var_os("TEST_PYTHON").unwrap_or("python3".into()).into()
}

/// `tests/run.py`, set to use the release build.
pub fn runner() -> Command {
    let mut runner = command(python());
    runner.arg("-B").arg(Path::new(TESTS).join("run.py"));
    runner.arg("--gpuleak").arg(release().join("gpuleak")).arg("--cache").arg(target().join("tmp"));
    runner
}

/// A command that doesn't inherit the developer's own settings for the tracer or the double.
pub(crate) fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("GPULEAK_") || name.starts_with("DOUBLE_")) {
            command.env_remove(name);
        }
    }
    command
}
