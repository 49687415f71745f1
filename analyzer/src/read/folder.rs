//! Finds the trace files that a command line names.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use gpuleak_format::EXTENSION;

use super::{Cause, Pack, Unreadable, is_pack, read_header};

/// A trace or a pack to read.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// Of a pack, only this run is wanted.
    pub run: Option<u64>,
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Input {
        Input { path, run: None }
    }
}

/// The traces and packs that `paths` name, or those among them that say they have `run`.
pub fn select(paths: &[PathBuf], run: Option<u64>) -> (Vec<Input>, Vec<Unreadable>) {
    let (mut files, mut unreadable) = find_traces(paths);
    if let Some(run) = run {
        // A file in a folder may be any run's. One that was named is worth its error, and so is a
        // pack, which may have the rest of the run.
        files.retain(|file| has_run(file, run).unwrap_or_else(|_| paths.contains(file) || is_pack(file)));
        if files.is_empty() && unreadable.is_empty() {
            unreadable.extend(
                paths.iter().map(|path| Unreadable { path: path.clone(), cause: Cause::NotOfRun(run) }),
            );
        }
    }
    (files.into_iter().map(|path| Input { path, run }).collect(), unreadable)
}

fn has_run(file: &Path, run: u64) -> Result<bool, Cause> {
    match is_pack(file) {
        true => Ok(Pack::open(file)?.members.iter().any(|member| member.header.run == run)),
        false => Ok(read_header(file)?.run == run),
    }
}

/// The files among `paths`, and the traces and packs in the folders among them, each once.
pub fn find_traces(paths: &[PathBuf]) -> (Vec<PathBuf>, Vec<Unreadable>) {
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    for path in paths {
        match if path.is_dir() { traces_and_packs_in(path) } else { Ok(vec![path.clone()]) } {
            Ok(found) if found.is_empty() => {
                unreadable.push(Unreadable { path: path.clone(), cause: Cause::NoTraces });
            }
            Ok(found) => files.extend(found),
            Err(error) => unreadable.push(Unreadable { path: path.clone(), cause: error.into() }),
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    (files, unreadable)
}

/// The entries of `folder` that are named like traces, sorted.
pub fn traces_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    entries(folder, is_named_like_trace)
}

/// A `.part` is still being written.
fn traces_and_packs_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    entries(folder, |path| {
        is_named_like_trace(path) || path.extension().is_none_or(|end| end != "part") && is_pack(path)
    })
}

fn is_named_like_trace(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION) && !path.is_dir()
}

fn entries(folder: &Path, wanted: impl Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if wanted(&path) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
