//! A stack that passes through the user's script, as a traceback shows it: the user's lines with their source.

use std::io;

use super::{Kind, Page};
use crate::render::source::Source;
use crate::render::words::{count, shorten};
use crate::report::Process;
use crate::symbolize::stacks::{Frame, Party};

const LINES: usize = 8;
const SOURCE_LENGTH: usize = 120;

/// Whether it is a line of a script of the user's.
pub(super) fn is_users_script(frame: &Frame) -> bool {
    frame.place.python && frame.place.party == Party::Other
}

impl Page<'_> {
    /// `frames` start with the user's line.
    pub(super) fn traceback(&mut self, process: &Process, frames: &[Frame]) -> io::Result<()> {
        // Native frames beyond the outermost script only started it.
        let end = frames.iter().rposition(is_users_script).map_or(1, |last| last + 1);
        let is_users = |&index: &usize| {
            index == 0 || frames[index].place.party == Party::Other && frames[index].source.is_some()
        };
        let shown: Vec<usize> = (0..end).filter(is_users).collect();
        let mut before = 0;
        for &index in shown.iter().take(LINES) {
            let scripts = frames[before..index].iter().skip(1).filter(|frame| frame.place.python).count();
            if scripts != 0 {
                self.put(
                    Kind::OmittedFrames,
                    format!("... {} folded", count(scripts as u64, "library frame")),
                )?;
            }
            self.frame(process, &frames[index])?;
            if let Some(text) = source_line(process, &frames[index]) {
                self.put(Kind::Frame, format!("    {}", shorten(&text, SOURCE_LENGTH)))?;
            }
            before = index;
        }
        match shown.len().saturating_sub(LINES) {
            0 => Ok(()),
            more => self.put(Kind::OmittedFrames, format!("... {}", count(more as u64, "more frame"))),
        }
    }
}

/// A file that has changed since the run would give the wrong line.
fn source_line(process: &Process, frame: &Frame) -> Option<String> {
    let source = Source::read(frame.source?.as_ref())
        .filter(|source| !source.is_newer_than(process.header.started))?;
    Some(source.text.lines().nth(frame.line?.checked_sub(1)? as usize)?.trim().into())
}
