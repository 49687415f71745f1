//! Why a trace could not be read.

use std::io;
use std::path::PathBuf;

use gpuleak_format::{EXTENSION, VERSION};

use crate::read::jobs::Selection;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Unreadable {
    pub path: PathBuf,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("no such file or folder")]
    Missing,
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("cannot be used as the folder for traces: {0}")]
    NoFolder(io::Error),
    #[error("not a trace: it is no regular file")]
    NotAFile,
    #[error("the folder holds no trace (*.{EXTENSION})")]
    NoTraces,
    #[error("holds no trace of {0}")]
    NotSelected(Selection),
    #[error("the file is empty: the process was killed, or the disk was full, before the trace began")]
    Empty,
    #[error("the header is all zeros: the process was killed, or the disk was full, before the trace began")]
    Blank,
    #[error("not a gpuleak trace")]
    Foreign,
    #[error("written in format version {version} by a newer gpuleak; this one reads version {VERSION}")]
    Newer { version: u32 },
    #[error(
        "a pack of format version {version}, by a newer gpuleak; this one reads version {}",
        super::pack::VERSION
    )]
    NewerPack { version: u32 },
    /// What was wrong with a trace that is missing from a pack.
    #[error("{0}")]
    WhenPacked(String),
    #[error("truncated: the file has {length} of {expected} bytes")]
    Truncated { length: u64, expected: u64 },
    #[error("damaged: {0}")]
    Damaged(String),
}

impl Cause {
    pub(crate) fn damaged(what: impl Into<String>) -> Cause {
        Cause::Damaged(what.into())
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Cause {
        match error.kind() {
            io::ErrorKind::NotFound => Cause::Missing,
            io::ErrorKind::UnexpectedEof => Cause::damaged("the file was truncated while it was read"),
            _ => Cause::Io(error),
        }
    }
}
