//! What a trace says of its process's command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gpuleak_format::{Outline, Tag};
use zerocopy::FromBytes;

use super::pack::Encoder;
use super::records::Record;

/// Each line has a NUL after each word.
#[derive(Default)]
pub struct CommandLine {
    /// Where a trace has none, it is taken from the whole line.
    outline: Option<Vec<u8>>,
    whole: Option<Vec<u8>>,
}

impl CommandLine {
    /// Takes an `Outline` or `Command` record, unless that is shorter than it says.
    pub(super) fn take(&mut self, tag: Tag, payload: &[u8]) -> Option<()> {
        let (length, tail) = u64::read_from_prefix(payload).ok()?;
        let line = if tag == Tag::Outline { &mut self.outline } else { &mut self.whole };
        *line = Some(tail.get(..length as usize)?.into());
        Some(())
    }

    /// The program and, for an interpreter, its script or module.
    pub fn outline(&self) -> Vec<String> {
        words(&self.outline.clone().or_else(|| self.outline_of_whole()).unwrap_or_default())
    }

    /// With the arguments, if they were recorded.
    pub fn whole(&self) -> Option<Vec<String>> {
        self.whole.as_deref().map(words)
    }

    fn outline_of_whole(&self) -> Option<Vec<u8>> {
        let line = self.whole.as_deref().filter(|line| !line.is_empty())?;
        Some(Outline::of(line, is_file).bytes().collect())
    }

    /// Completes a copy of the trace that has no `Command` record.
    pub(super) fn add_to(&self, copy: &mut Encoder, with_arguments: bool) {
        let (tag, line) = match () {
            () if with_arguments => (Tag::Command, self.whole.clone()),
            () if self.outline.is_none() => (Tag::Outline, self.outline_of_whole()),
            () => return,
        };
        let Some(line) = line else { return };
        let mut payload = [&(line.len() as u64).to_le_bytes(), &line[..]].concat();
        payload.resize(payload.len().next_multiple_of(8), 0);
        copy.add(&Record { tag, offset: 0, payload: &payload });
    }
}

/// How a message names the first word of a command, which by mistake may be all of it, or `KEY=value`.
pub fn program_name(word: &OsStr) -> String {
    let kept = Outline::of(word.as_bytes(), is_file).program;
    format!("{}{}", String::from_utf8_lossy(kept), if kept.len() < word.len() { "…" } else { "" })
}

fn is_file(path: &[u8]) -> bool {
    Path::new(OsStr::from_bytes(path)).exists()
}

fn words(line: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(line).split_terminator('\0').map(String::from).collect()
}
