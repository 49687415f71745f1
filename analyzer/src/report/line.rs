//! The line that a stack is filed under, and the frames that called it.

use super::Location;
use crate::symbolize::stacks::{FileId, Frame, Party, Stacks};

/// Their frames come and go with the compiler, its options and the debug files that are installed.
const STANDARD_SCOPES: [&str; 4] = ["std::", "__gnu_cxx::", "core::", "alloc::"];
const STANDARD_FILES: [&str; 4] = ["libc.so", "libpthread.so", "libstdc++.so", "ld-linux"];

/// Equal for frames that read the same. A compiler makes several addresses of one line where it
/// inlines, unrolls or instantiates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Line<'a> {
    Source(&'a str, u32),
    Address(Option<FileId>, u64),
    /// By its file's build ID, since each machine of a job may have its own copy of that file.
    Built(&'a [u8], u64),
}

impl<'a> Line<'a> {
    pub fn of(frame: &Frame<'a>) -> Line<'a> {
        match (frame.source, frame.line) {
            (Some(source), Some(line)) => Line::Source(source, line),
            (source, _) if frame.place.python => Line::Source(source.unwrap_or_default(), 0),
            _ => match frame.file.map(|file| &file.module.build_id[..]) {
                None | Some([]) => Line::Address(frame.place.file, frame.place.address),
                Some(build_id) => Line::Built(build_id, frame.place.address),
            },
        }
    }
}

impl Location {
    /// Whether other code makes the allocating call for the user's line.
    pub fn is_through_others(self) -> bool {
        self.user.is_some_and(|user| user > self.hidden)
    }

    /// The frame to look at first.
    pub fn frame(self, stacks: &Stacks) -> Option<Frame<'_>> {
        self.path(stacks).next()
    }

    /// The frame to look at first and its callers, without those of libraries that only pass a call on.
    pub fn path(self, stacks: &Stacks) -> impl Iterator<Item = Frame<'_>> {
        let mut frames = stacks.frames(self.stack.node).skip(self.user.unwrap_or(self.hidden));
        let first = frames.next();
        let is_alike = move |frame: &Frame| {
            first.is_some_and(|first| {
                (frame.place.party == Party::Other || frame.place.party == first.place.party)
                    && (frame.place.python || !first.place.python)
            })
        };
        first.into_iter().chain(frames.filter(is_alike).filter(|frame| !is_standard(frame)))
    }
}

/// Whether it is in a language's standard library.
pub fn is_standard(frame: &Frame) -> bool {
    let function = frame.function.unwrap_or_default().trim_start_matches('<');
    function == "_start"
        || STANDARD_SCOPES.iter().any(|scope| function.starts_with(scope))
        || frame.file.is_some_and(|file| STANDARD_FILES.iter().any(|name| file.name.starts_with(name)))
}
