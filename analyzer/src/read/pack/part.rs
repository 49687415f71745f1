//! One value in a pack: coded with postcard, deflated, and checked with a CRC.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::read::Cause;

/// Deflate can do no better.
const MAX_RATIO: u64 = 1032;

/// What a part is checked against. Parts follow each other, so none says where it is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Label {
    pub stored: u64,
    pub inflated: u64,
    /// Of the stored bytes.
    pub crc: u32,
}

pub struct Part {
    pub(super) label: Label,
    pub(super) bytes: Vec<u8>,
}

impl Part {
    pub fn of(value: &impl Serialize) -> io::Result<Part> {
        let plain = postcard::to_stdvec(value).map_err(io::Error::other)?;
        let mut deflater = DeflateEncoder::new(Vec::new(), Compression::default());
        deflater.write_all(&plain)?;
        let bytes = deflater.finish()?;
        let crc = crc32fast::hash(&bytes);
        Ok(Part { label: Label { stored: bytes.len() as u64, inflated: plain.len() as u64, crc }, bytes })
    }
}

impl Label {
    /// The caller has seen that the part lies inside the file. `what` names it in an error.
    pub(super) fn read<T: DeserializeOwned>(&self, file: &File, offset: u64, what: &str) -> Result<T, Cause> {
        let damaged = |flaw| Cause::damaged(format!("the pack's part with {what} {flaw}"));
        if self.inflated > self.stored.saturating_mul(MAX_RATIO) {
            return Err(damaged("has an impossible length"));
        }
        let mut stored = Vec::new();
        stored.try_reserve_exact(self.stored as usize).map_err(io::Error::from)?;
        stored.resize(self.stored as usize, 0);
        file.read_exact_at(&mut stored, offset)?;
        if crc32fast::hash(&stored) != self.crc {
            return Err(damaged("fails its checksum"));
        }
        let mut plain = Vec::new();
        let inflated = DeflateDecoder::new(&stored[..]).take(self.inflated + 1).read_to_end(&mut plain);
        if inflated.ok() != Some(self.inflated as usize) {
            return Err(damaged("can't be inflated"));
        }
        postcard::from_bytes(&plain).map_err(|_| damaged("can't be decoded"))
    }
}
