//! Other people's programs that read the formats.

use std::path::{Path, PathBuf};
use std::process::Command;

use gpuleak_tests::{finish, python};

/// The stdout of a command that has to succeed.
pub fn output(command: &mut Command) -> String {
    let ended = finish(command);
    assert!(ended.status.success(), "{command:?}: {ended:?}");
    ended.stdout
}

pub fn pprof(options: &[&str], profile: &Path) -> String {
    output(Command::new("go").args(["tool", "pprof"]).args(options).arg(profile))
}

/// Gives the SVG.
pub fn flame_graph(folded: &Path) -> String {
    let ended = finish(Command::new("perl").arg(env!("FLAMEGRAPH")).arg(folded));
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    ended.stdout
}

pub fn xpath(expression: &str, file: &Path) -> String {
    output(Command::new("xmllint").args(["--xpath", expression]).arg(file)).trim().into()
}

fn schema(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("GPULEAK_REPORT_SCHEMAS").unwrap()).join(name)
}

pub fn validate_junit(file: &Path) {
    output(Command::new("xmllint").args(["--noout", "--schema"]).arg(schema("junit.xsd")).arg(file));
}

pub fn validate_sarif(file: &Path) {
    output(Command::new(python()).args(["-m", "jsonschema", "-i"]).arg(file).arg(schema("sarif.json")));
}
