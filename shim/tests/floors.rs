//! Reads the shim's sources, and fails if a floor depends on one above it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The folders of `src`, lowest first.
const FLOORS: [&str; 11] =
    ["arch", "sys", "store", "settings", "trace", "loader", "unwind", "record", "scan", "process", "hooks"];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        entries(path).iter().flat_map(|entry| files_in(entry)).collect()
    } else {
        vec![path.to_owned()]
    }
}

/// Words and single punctuation marks, without comments and the contents of strings.
fn tokens(mut source: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next() {
        let length = match source.as_bytes() {
            [b'/', b'/', ..] => source.find('\n').unwrap_or(source.len()),
            [b'\'', b'\\', ..] => 4 + source[3..].find('\'').unwrap(),
            [b'\'', _, b'\'', ..] => 3,
            [b'"', rest @ ..] => {
                let mut escaped = false;
                let ends = |&byte: &u8| {
                    let ends = byte == b'"' && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    ends
                };
                2 + rest.iter().position(ends).unwrap()
            }
            _ if is_word(first) => source.find(|letter| !is_word(letter)).unwrap_or(source.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, source) = source.split_at(length);
        if !first.is_whitespace() && !token.starts_with("//") {
            tokens.push(token);
        }
    }
    tokens
}

/// Follows the path or the `use` tree that `tokens` start with, from a module `depth` levels below the
/// crate's root, and adds each name that it takes from the root.
fn follow<'a>(tokens: &[&'a str], depth: usize, found: &mut BTreeSet<&'a str>) {
    match tokens {
        ["crate", ":", ":", rest @ ..] => follow(rest, 0, found),
        ["super", ":", ":", rest @ ..] => follow(rest, depth.saturating_sub(1), found),
        // Another name for the root would lead anywhere.
        ["crate", "as", ..] => _ = found.insert("*"),
        ["super", "as", ..] if depth == 1 => _ = found.insert("*"),
        ["{", ..] => {
            let mut open = 0;
            for (index, &token) in tokens.iter().enumerate() {
                open += i32::from(token == "{") - i32::from(token == "}");
                match (open, token) {
                    (0, _) => break,
                    (1, "{" | ",") => follow(&tokens[index + 1..], depth, found),
                    _ => {}
                }
            }
        }
        [name, ..] if depth == 0 && *name != "}" => _ = found.insert(name),
        _ => {}
    }
}

/// The names that a file takes from the crate's root, wherever the path stands: in a `use`, an
/// expression, a macro or an operand of `asm!`.
fn roots_used(source: &str, file_depth: usize) -> BTreeSet<&str> {
    let (tokens, mut found) = (tokens(source), BTreeSet::new());
    // For each open brace, whether it is that of an inline module.
    let mut braces = Vec::new();
    for (index, &token) in tokens.iter().enumerate() {
        match (&tokens[..index], token) {
            (before, "{") => braces.push(matches!(before, [.., "mod", _] | [.., "mod", "$", _])),
            (_, "}") => _ = braces.pop(),
            ([.., "super", ":", ":"], _) => {}
            (_, "crate" | "super") => {
                let depth = file_depth + braces.iter().filter(|&&is_module| is_module).count();
                follow(&tokens[index..], depth, &mut found);
            }
            _ => {}
        }
    }
    found
}

/// The types that a file gives methods to, by `impl Type {`.
fn types_extended(source: &str) -> Vec<&str> {
    let tokens = tokens(source);
    let headers = (0..tokens.len()).filter(|&index| {
        tokens[index] == "impl" && (index == 0 || matches!(tokens[index - 1], "}" | ";" | "]" | "{"))
    });
    let headers = headers
        .map(|index| tokens[index + 1..].split(|token| matches!(*token, "{" | "where")).next().unwrap());
    headers
        .filter(|header| !header.contains(&"for"))
        .filter_map(|header| {
            let mut open = 0;
            let outside_generics = header.iter().filter(|&&token| {
                open += i32::from(token == "<") - i32::from(token == ">");
                open == 0 && token != ">"
            });
            outside_generics.last().copied()
        })
        .collect()
}

#[test]
fn every_folder_is_a_floor() {
    let found: BTreeSet<_> = entries(&source_folder()).into_iter().collect();
    let expected = FLOORS.iter().chain(&["lib.rs"]).map(|name| source_folder().join(name)).collect();
    assert_eq!(found, expected);
}

#[test]
fn no_floor_imports_from_above() {
    let mut upward = Vec::new();
    for (level, floor) in FLOORS.iter().enumerate() {
        for file in files_in(&source_folder().join(floor)) {
            let path = file.strip_prefix(source_folder()).unwrap();
            let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
            let source = fs::read_to_string(&file).unwrap();
            let above =
                roots_used(&source, depth).into_iter().filter(|name| !FLOORS[..=level].contains(name));
            upward.extend(above.map(|name| format!("{} uses crate::{name}", path.display())));
        }
    }
    assert!(upward.is_empty(), "move the code down, or pass it down as an argument: {upward:#?}");
}

/// The type's own floor could call such a method without importing anything.
#[test]
fn no_floor_adds_methods_to_anothers_type() {
    for floor in FLOORS {
        let sources: Vec<_> = files_in(&source_folder().join(floor))
            .iter()
            .map(|file| fs::read_to_string(file).unwrap())
            .collect();
        let all: Vec<_> = sources.iter().flat_map(|source| tokens(source)).collect();
        for name in sources.iter().flat_map(|source| types_extended(source)) {
            let is_own = all.windows(2).any(|pair| matches!(pair[0], "struct" | "enum") && pair[1] == name);
            assert!(is_own, "{floor} has `impl {name}`, but the type is another floor's");
        }
    }
}

#[test]
fn every_way_to_write_a_path_is_seen() {
    let cases: [(&str, &[&str]); 10] = [
        ("use crate::scan::World;", &["scan"]),
        ("use crate::{scan::{self, World}, hooks,};", &["hooks", "scan"]),
        ("fn f() { let quote = '\"'; crate::hooks::enter(); }", &["hooks"]),
        ("macro_rules! m { () => { $crate::hooks::enter() } }", &["hooks"]),
        ("asm!(\"call {}\", sym crate::hooks::enter)", &["hooks"]),
        ("use super::super::scan; use super::sibling;", &["scan"]),
        ("use super::{sibling, super::scan};", &["scan"]),
        ("mod tests { use super::super::sibling; use super::super::super::scan; }", &["scan"]),
        ("use crate::*; use crate as root;", &["*"]),
        ("// crate::hooks\npub(crate) const TEXT: &str = \"\\\" crate::scan\";", &[]),
    ];
    for (source, expected) in cases {
        assert_eq!(Vec::from_iter(roots_used(source, 2)), expected, "{source}");
    }
    assert_eq!(types_extended("impl<T: Sync> crate::record::Image<T> {} impl Drop for Own {}"), ["Image"]);
}
