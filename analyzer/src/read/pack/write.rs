//! Writes a pack, a trace at a time.

use std::io::{self, Seek, Write};
use std::path::Path;

use serde::Serialize;
use zerocopy::IntoBytes;

use super::{Encoder, Index, Listing, MAGIC, Part, Preamble, VERSION};
use crate::read::{Trace, Unreadable};

/// A trace that is ready to be written.
pub struct PackedTrace {
    listing: Listing,
    bytes: Vec<u8>,
}

impl PackedTrace {
    pub(in crate::read) fn new(path: &Path, trace: &Trace, records: &Encoder) -> io::Result<PackedTrace> {
        let Part { label, bytes } = Part::of(&records.columns)?;
        let (path, header) = (path.into(), trace.header.as_bytes().into());
        Ok(PackedTrace {
            listing: Listing { path, header, observation: trace.observation(), records: label },
            bytes,
        })
    }
}

pub struct PackWriter<W> {
    out: W,
    index: Index,
}

impl<W: Write + Seek> PackWriter<W> {
    /// `out` is empty. It is no pack until the writer has finished.
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(Preamble::default().as_bytes())?;
        Ok(PackWriter { out, index: Index::default() })
    }

    pub fn add(&mut self, trace: PackedTrace) -> io::Result<()> {
        self.index.traces.push(trace.listing);
        self.out.write_all(&trace.bytes)
    }

    /// Gives the pack's length.
    pub fn finish(mut self, symbols: &impl Serialize, unreadable: &[Unreadable]) -> io::Result<u64> {
        let symbols = Part::of(symbols)?;
        self.out.write_all(&symbols.bytes)?;
        self.index.symbols = symbols.label;
        self.index.unreadable =
            unreadable.iter().map(|each| (each.path.clone().into(), each.cause.to_string())).collect();
        let (Part { label, bytes }, index_offset) = (Part::of(&self.index)?, self.out.stream_position()?);
        self.out.write_all(&bytes)?;
        let preamble = Preamble {
            magic: MAGIC,
            version: VERSION,
            index_crc: label.crc,
            index_offset,
            index_stored: label.stored,
            index_inflated: label.inflated,
        };
        self.out.rewind()?;
        self.out.write_all(preamble.as_bytes())?;
        Ok(index_offset + label.stored)
    }
}
