//! The source files that a report quotes, where this machine has them.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

const FILE_BYTES: u64 = 8 << 20;
/// A trace can name any file, and a page gets passed on. So only these, and scripts, are quoted.
const EXTENSIONS: &str = "c cc cpp cxx c++ cu cuh h hh hpp hxx h++ inc inl ipp tcc tpp m mm py pyx pxd pxi rs go \
                          zig d f f77 f90 f95 f03 f08 for cuf hip s swift nim jl";

pub struct Source {
    pub text: String,
    modified: Option<SystemTime>,
}

impl Source {
    pub fn read(path: &Path) -> Option<Source> {
        // The name that counts is the one behind any link.
        let path = path.canonicalize().ok()?;
        let metadata =
            fs::metadata(&path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= FILE_BYTES)?;
        let mut bytes = Vec::new();
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path).ok()?;
        file.take(metadata.len()).read_to_end(&mut bytes).ok()?;
        let is_source = match path.extension() {
            Some(extension) => EXTENSIONS.split(' ').any(|known| extension.eq_ignore_ascii_case(known)),
            None => bytes.starts_with(b"#!"),
        };
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into();
        is_source.then(|| Source { text, modified: metadata.modified().ok() })
    }

    /// `time` is in nanoseconds since 1970.
    pub fn is_newer_than(&self, time: u64) -> bool {
        let modified = self.modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        modified.is_some_and(|modified| modified.as_nanos() > time.into())
    }
}
