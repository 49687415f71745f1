//! Shared slices of a mapped file or of an unpacked section.

use std::fs::{self, Metadata, OpenOptions};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use gimli::{EndianReader, LittleEndian};
use memmap2::{Mmap, UncheckedAdvice};

/// A slice that keeps its storage alive.
pub type Bytes = EndianReader<LittleEndian, Storage>;

#[derive(Clone, Debug)]
pub enum Storage {
    Mapped(Arc<Mmap>),
    Owned(Arc<Vec<u8>>),
}

impl Deref for Storage {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Owned(data) => data,
        }
    }
}

// SAFETY: the bytes are behind an `Arc` that is never mutated, so a move leaves them in place.
unsafe impl gimli::StableDeref for Storage {}
// SAFETY: a clone shares that `Arc`, so it derefs to the same bytes.
unsafe impl gimli::CloneStableDeref for Storage {}

pub fn owned(data: Vec<u8>) -> Bytes {
    Bytes::new(Storage::Owned(Arc::new(data)), LittleEndian)
}

/// `None` unless the whole slice is inside `bytes`.
pub fn slice(bytes: &Bytes, offset: u64, size: u64) -> Option<Bytes> {
    let end = usize::try_from(offset.checked_add(size)?).ok()?;
    (end <= bytes.len()).then(|| bytes.range(offset as usize..end))
}

#[derive(Clone)]
pub struct Mapping(Arc<Mmap>);

impl Mapping {
    pub fn bytes(&self) -> Bytes {
        Bytes::new(Storage::Mapped(self.0.clone()), LittleEndian)
    }

    /// Takes the pages that have been read out of the process's resident memory.
    pub fn release(&self) {
        // SAFETY: the mapping is of a file and is never written to, so each page reads the same afterwards.
        let _ = unsafe { self.0.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

/// Maps a regular file. Anything else is not even opened: a FIFO blocks, and a device may act.
pub fn map(path: &Path) -> io::Result<(Mapping, Metadata)> {
    let regular = |metadata: Metadata| {
        if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other("not a regular file")) }
    };
    regular(fs::metadata(path)?)?;
    // The path may have been replaced since that check.
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = regular(file.metadata()?)?;
    // SAFETY: the mapping is read-only, and sound while nobody rewrites the file in place. The
    // dynamic loader asks the same of these files, so linkers and installers replace them instead.
    let map = unsafe { Mmap::map(&file) }?;
    Ok((Mapping(Arc::new(map)), metadata))
}
