//! The lines of source round a finding, where this machine has the file.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use foldhash::HashMap;

use super::markup::{Text, each, hint};
use crate::render::words::shorten;

const CONTEXT: usize = 3;
const LINE_LENGTH: usize = 240;
const FILE_BYTES: u64 = 8 << 20;
/// A trace can name any file, and a page gets passed on. So only these, and scripts, are quoted.
const EXTENSIONS: &str = "c cc cpp cxx c++ cu cuh h hh hpp hxx h++ inc inl ipp tcc tpp m mm py pyx pxd pxi rs go \
                          zig d f f77 f90 f95 f03 f08 for cuf hip s swift nim jl";

struct Source {
    text: String,
    modified: Option<SystemTime>,
}

#[derive(Default)]
pub struct Sources(HashMap<String, Option<Source>>);

impl Sources {
    /// `started` is when the process began, in nanoseconds since 1970.
    pub fn snippet(&mut self, path: &str, line: u32, started: u64) -> Option<String> {
        let source = self.0.entry(path.into()).or_insert_with(|| read(path.as_ref())).as_ref()?;
        let line = line as usize;
        let first = line.saturating_sub(CONTEXT).max(1);
        let lines: Vec<_> = (first..=line + CONTEXT).zip(source.text.lines().skip(first - 1)).collect();
        lines.iter().find(|(number, _)| *number == line)?;
        let rows = each(lines, |(number, text)| {
            let (tag, text) = (if number == line { "mark" } else { "span" }, text.replace('\t', "    "));
            format!("<{tag} data-line=\"{number}\">{}</{tag}>\n", Text(&shorten(&text, LINE_LENGTH)))
        });
        let modified = source.modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let stale = modified.is_some_and(|time| time.as_nanos() > started.into());
        let note = stale.then(|| hint("This file is newer than the run, so its lines may have moved."));
        Some(format!("<div class=\"source\">{rows}</div>{}", note.unwrap_or_default()))
    }
}

fn read(path: &Path) -> Option<Source> {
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
