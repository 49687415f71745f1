//! The file that `gpuleak pack` writes: a preamble, a part for each trace, one with the symbols, and
//! an index. What the symbols hold is a later stage's business.

mod columns;
mod part;
mod write;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use gpuleak_format::{HEADER_BYTES, Header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(super) use columns::Encoder;
pub use write::{PackWriter, PackedTrace};

use super::{Cause, Observation, Trace, Unreadable, file, parse};
use columns::{Columns, Decoder};
use part::{Label, Part};

pub(super) const MAGIC: [u8; 8] = *b"GPULPACK";
pub(super) const VERSION: u32 = 1;

#[derive(Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Preamble {
    magic: [u8; 8],
    version: u32,
    index_crc: u32,
    index_offset: u64,
    index_stored: u64,
    index_inflated: u64,
}

const PREAMBLE_BYTES: u64 = size_of::<Preamble>() as u64;

#[derive(Default, Serialize, Deserialize)]
struct Index {
    traces: Vec<Listing>,
    symbols: Label,
    /// The traces that could not be read, and why. Leaving them out would make a part of a run
    /// look like all of it.
    unreadable: Vec<(OsString, String)>,
}

#[derive(Serialize, Deserialize)]
struct Listing {
    path: OsString,
    header: Vec<u8>,
    observation: Observation,
    records: Label,
}

pub struct Pack {
    pub path: PathBuf,
    pub(super) members: Vec<Member>,
    symbols: (u64, Label),
    unreadable: Vec<(OsString, String)>,
}

pub(super) struct Member {
    /// Where the trace was when it was packed.
    pub path: PathBuf,
    pub header: Header,
    pub observation: Observation,
    records: (u64, Label),
}

impl Pack {
    /// Reads only the index. The file is opened anew for each part, as a job may have thousands of packs.
    pub fn open(path: &Path) -> Result<Pack, Cause> {
        let file = file::open_regular(path)?;
        let (index, end) = read_index(&file)?;
        let mut offset = PREAMBLE_BYTES;
        let mut place = |label: Label| {
            let start = offset;
            offset = offset.saturating_add(label.stored);
            (start, label)
        };
        let mut members = Vec::new();
        for Listing { path, mut header, observation, records } in index.traces {
            header.resize(HEADER_BYTES, 0);
            let header = file::check_header(&header, u64::MAX)?;
            members.push(Member { path: path.into(), header, observation, records: place(records) });
        }
        let symbols = place(index.symbols);
        if offset != end || members.is_empty() {
            return Err(Cause::damaged("the pack's index doesn't match its contents"));
        }
        Ok(Pack { path: path.into(), members, symbols, unreadable: index.unreadable })
    }

    pub fn symbols<T: DeserializeOwned>(&self) -> Result<T, Cause> {
        self.part(self.symbols, "the symbols")
    }

    pub(super) fn trace(&self, member: &Member, copy: Option<&mut Encoder>) -> Result<Trace, Cause> {
        let columns: Box<Columns> = self.part(member.records, &member.path.to_string_lossy())?;
        parse::parse(Decoder::new(&columns), member.header, member.observation, copy)
    }

    pub(super) fn unreadable(&self) -> impl Iterator<Item = Unreadable> {
        let recall = |(path, cause): &(OsString, String)| Unreadable {
            path: path.into(),
            cause: Cause::WhenPacked(cause.clone()),
        };
        self.unreadable.iter().map(recall)
    }

    fn part<T: DeserializeOwned>(&self, (offset, label): (u64, Label), what: &str) -> Result<T, Cause> {
        label.read(&file::open_regular(&self.path)?, offset, what)
    }
}

/// Also gives its offset.
fn read_index(file: &File) -> Result<(Index, u64), Cause> {
    let (mut start, length) = (Vec::new(), file.metadata()?.len());
    file.take(PREAMBLE_BYTES).read_to_end(&mut start)?;
    let (version, _) = u32::read_from_prefix(start.strip_prefix(&MAGIC).ok_or(Cause::Foreign)?)
        .map_err(|_| Cause::Truncated { length, expected: PREAMBLE_BYTES })?;
    match version {
        VERSION => {}
        0 => return Err(Cause::damaged("the pack has no valid version")),
        version => return Err(Cause::NewerPack { version }),
    }
    let preamble = Preamble::read_from_bytes(&start)
        .map_err(|_| Cause::Truncated { length, expected: PREAMBLE_BYTES })?;
    let Preamble { index_offset: offset, index_stored: stored, index_inflated: inflated, .. } = preamble;
    let expected = offset.saturating_add(stored);
    if length < expected {
        return Err(Cause::Truncated { length, expected });
    }
    // Packs that were joined with `cat` must not read as the first alone.
    if length > expected {
        return Err(Cause::damaged("the pack goes on past its end"));
    }
    Ok((Label { stored, inflated, crc: preamble.index_crc }.read(file, offset, "the index")?, offset))
}
