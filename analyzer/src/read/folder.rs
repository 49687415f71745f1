//! Finds the trace files that a command line names.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpuleak_format::{EXTENSION, Header};

use super::{Cause, Pack, Unreadable, is_pack, read_header};
use crate::read::jobs::{Choice, Selection};

/// A trace or a pack to read.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// Of a pack, only these are wanted.
    pub only: Option<Arc<Choice>>,
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Input {
        Input { path, only: None }
    }
}

/// The traces and packs that `paths` name, or those among them that say they have what is selected.
pub fn select(paths: &[PathBuf], selection: &Selection) -> (Vec<Input>, Vec<Unreadable>) {
    let (files, mut unreadable) = find_traces(paths);
    if selection.is_all() {
        return (files.into_iter().map(Input::from).collect(), unreadable);
    }
    let headers: Vec<_> = files.iter().map(|file| headers_in(file)).collect();
    let choice = Arc::new(selection.among(headers.iter().flatten().flatten()));
    let is_wanted = |(file, headers): &(PathBuf, Result<Vec<Header>, Cause>)| match headers {
        Ok(headers) => headers.iter().any(|header| choice.has(header)),
        // A file in a folder may be any run's. One that was named is worth its error, and so is a
        // pack, which may have the rest of the run.
        Err(_) => paths.contains(file) || is_pack(file),
    };
    let wanted = files.into_iter().zip(headers).filter(is_wanted);
    let inputs: Vec<_> = wanted.map(|(path, _)| Input { path, only: Some(choice.clone()) }).collect();
    if inputs.is_empty() && unreadable.is_empty() {
        let cause = || Cause::NotSelected(selection.clone());
        unreadable.extend(paths.iter().map(|path| Unreadable { path: path.clone(), cause: cause() }));
    }
    (inputs, unreadable)
}

fn headers_in(file: &Path) -> Result<Vec<Header>, Cause> {
    match is_pack(file) {
        true => Ok(Pack::open(file)?.members.iter().map(|member| member.header).collect()),
        false => Ok(vec![read_header(file)?]),
    }
}

/// The files among `paths`, and the traces and packs in the folders among them, each once.
fn find_traces(paths: &[PathBuf]) -> (Vec<PathBuf>, Vec<Unreadable>) {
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
