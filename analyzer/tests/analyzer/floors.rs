//! Each module imports only from the floors below its own.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up.
const FLOORS: &[&str] = &[
    "util",
    "knowledge",
    "read",
    "symbolize",
    "facts",
    "report",
    "judge",
    "analysis",
    "gate",
    "live",
    "launch",
    "render",
    "commands",
];
const FACTS: &[&str] = &["thresholds", "growth", "image", "ending", "reachability", "owner", "trend"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The paths from the crate's root that the code of `module` names through `crate::` or `super::`.
fn imports<'a>(module: &[&'a str], text: &'a str) -> Vec<Vec<&'a str>> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
    let resolve = |word: &'a str| {
        let (start, rest) = word.split_once("::")?;
        let mut path = match start {
            "crate" => Vec::new(),
            "super" => module[..module.len() - 1].to_vec(),
            _ => return None,
        };
        for name in rest.split("::") {
            if name == "super" {
                path.pop();
            } else {
                path.push(name);
            }
        }
        Some(path)
    };
    words.filter_map(resolve).collect()
}

/// Why `module` may not import `path`.
fn fault(module: &[&str], path: &[&str]) -> Option<&'static str> {
    let (floors, own, other) = match (module, path) {
        (["facts", own, ..], ["facts", other, ..]) => (FACTS, own, other),
        ([own, ..], [other, ..]) => (FLOORS, own, other),
        _ => return None,
    };
    let floor = |name| floors.iter().position(|floor| floor == name);
    match (floor(own), floor(other)) {
        (Some(own), Some(other)) => (other > own).then_some("which is on a higher floor"),
        _ => Some("but one of the two is on no floor; name one floor in each `use`"),
    }
}

#[test]
fn no_module_imports_from_above() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for file in sources(&root) {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<&str> = name.to_str().unwrap().split('/').filter(|&part| part != "mod").collect();
        if matches!(module[..], ["lib" | "main"]) {
            continue;
        }
        assert!(FLOORS.contains(&module[0]), "{} is on no floor", name.display());
        // In a file's own tests, `super` is the file.
        let text = fs::read_to_string(&file).unwrap();
        let (code, tests) = text.split_once("mod tests {").unwrap_or((&text, ""));
        for path in [imports(&module, code), imports(&[&module[..], &["tests"]].concat(), tests)].concat() {
            let fault = fault(&module, &path);
            faults.extend(fault.map(|why| format!("{} imports {}, {why}", name.display(), path.join("::"))));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn an_import_from_above_is_noticed() {
    let faults =
        |module: &[&str], text| imports(module, text).iter().filter_map(|path| fault(module, path)).count();
    assert_eq!(faults(&["judge", "pools"], "use crate::facts::image::Image; use super::api;"), 0);
    assert_eq!(faults(&["judge", "pools"], "let format = crate::render::Format::Text;"), 1);
    assert_eq!(faults(&["judge", "pools"], "use super::super::gate::Policy;"), 1);
    assert_eq!(faults(&["judge"], "use crate::{gate, read};"), 1);
    assert_eq!(faults(&["facts", "owner"], "use super::trend::Trend;"), 1);
}
