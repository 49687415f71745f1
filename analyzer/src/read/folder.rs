//! Finds the trace files that a command line names.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use gpuleak_format::EXTENSION;

use super::{Cause, Unreadable};

/// The files among `paths` and the traces in the folders among them, each once.
pub fn find_traces(paths: &[PathBuf]) -> (Vec<PathBuf>, Vec<Unreadable>) {
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    for path in paths {
        match if path.is_dir() { traces_in(path) } else { Ok(vec![path.clone()]) } {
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
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
