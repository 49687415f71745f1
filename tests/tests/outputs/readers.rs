//! Other people's programs that read the formats.

use std::path::{Path, PathBuf};
use std::process::Command;

use gpuleak_tests::finish;

use crate::{Ran, Skipped};

/// The first of `names` that is on `PATH`, or is a path.
pub fn find(names: &[&str]) -> Ran<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let mut paths = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    paths.find(|path| path.is_file()).ok_or_else(|| Skipped(format!("there is no {}", names[0])))
}

/// The stdout of a command that has to succeed.
pub fn output(command: &mut Command) -> String {
    let ended = finish(command);
    assert!(ended.status.success(), "{command:?}: {ended:?}");
    ended.stdout
}

pub fn pprof(options: &[&str], profile: &Path) -> Ran<String> {
    let mut command = Command::new(find(&["pprof", "go"])?);
    if Path::new(command.get_program()).ends_with("go") {
        command.args(["tool", "pprof"]);
    }
    Ok(output(command.args(options).arg(profile)))
}

/// Gives the SVG. Debian has the script in its package of Devel::NYTProf.
pub fn flame_graph(folded: &Path) -> Ran<String> {
    let script = find(&["flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"])?;
    let ended = finish(Command::new("perl").arg(script).arg(folded));
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    Ok(ended.stdout)
}

pub fn xpath(expression: &str, file: &Path) -> Ran<String> {
    Ok(output(Command::new(find(&["xmllint"])?).args(["--xpath", expression]).arg(file)).trim().into())
}

fn schema(name: &str) -> Ran<PathBuf> {
    let folder = std::env::var_os("GPULEAK_REPORT_SCHEMAS");
    let folder = folder.ok_or(Skipped("set GPULEAK_REPORT_SCHEMAS=$(scripts/report-schemas)".into()))?;
    Ok(Path::new(&folder).join(name))
}

pub fn validate_junit(file: &Path) -> Ran {
    output(
        Command::new(find(&["xmllint"])?).args(["--noout", "--schema"]).arg(schema("junit.xsd")?).arg(file),
    );
    Ok(())
}

pub fn validate_sarif(file: &Path) -> Ran {
    let has_module = |python: &&str| {
        Command::new(python)
            .args(["-c", "import jsonschema"])
            .output()
            .is_ok_and(|ended| ended.status.success())
    };
    let python = ["/usr/bin/python3", "python3"].into_iter().find(has_module);
    let python = python.ok_or(Skipped("no Python has jsonschema".into()))?;
    output(Command::new(python).args(["-m", "jsonschema", "-i"]).arg(file).arg(schema("sarif.json")?));
    Ok(())
}
