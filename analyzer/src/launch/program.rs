//! Finds the file of a program, and says whether it is for another processor.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gpuleak_format::Processor;

use crate::symbolize::processor_of;

/// The size of an ELF header.
const START_BYTES: u64 = 64;

pub fn find(name: &OsStr) -> io::Result<PathBuf> {
    let is_program =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    if name.as_bytes().contains(&b'/') {
        return Some(fs::canonicalize(name)?)
            .filter(is_program)
            .ok_or_else(|| io::Error::other("it is not an executable file"));
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(is_program);
    fs::canonicalize(found.ok_or_else(|| io::Error::other("it is not on PATH"))?)
}

/// If the file is for gpuleak's other processor, the end of a sentence that says so.
pub fn other_processor(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(START_BYTES).read_to_end(&mut start).ok()?;
    let other = processor_of(&start).filter(|&processor| processor != Processor::OWN)?.name();
    let own = Processor::OWN.name();
    Some(format!("is built for {other}, and this gpuleak for {own}. Trace it with gpuleak's {other} build"))
}
