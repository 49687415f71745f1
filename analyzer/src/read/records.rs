//! Steps through a file's records.
//!
//! The file is read and not mapped, because the shim shortens it at exit.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;

use gpuleak_format::{Envelope, HEADER_BYTES, MAX_PAYLOAD_BYTES, Tag};

use super::Cause;
use super::expand::Expansion;

const BUFFER_BYTES: usize = 256 << 10;

pub struct Record<'a> {
    pub tag: Tag,
    pub offset: u64,
    pub payload: &'a [u8],
}

pub trait Source {
    /// The next finished record of a known kind.
    fn next(&mut self) -> Result<Option<Record<'_>>, Cause>;
}

pub struct Records {
    file: BufReader<File>,
    offset: u64,
    end: u64,
    /// The length of the latest payload, if it lies at the start of the file's buffer.
    lent: Option<usize>,
    /// The latest payload otherwise.
    copied: Vec<u8>,
    /// Of the latest record in a short form, with its offset and how many of these have been passed on.
    expansion: Expansion,
    expanded_at: u64,
    passed: usize,
}

impl Records {
    /// `file` stands at its first record.
    pub fn new(file: File, end: u64) -> Records {
        let file = BufReader::with_capacity(BUFFER_BYTES, file);
        Records {
            file,
            offset: HEADER_BYTES as u64,
            end,
            lent: None,
            copied: Vec::new(),
            expansion: Expansion::default(),
            expanded_at: 0,
            passed: 0,
        }
    }

    /// A payload is copied only if the buffer ends inside it.
    fn read_payload(&mut self, length: usize) -> Result<(), Cause> {
        if self.file.buffer().len() >= length {
            self.lent = Some(length);
            return Ok(());
        }
        self.copied.resize(length, 0);
        Ok(self.file.read_exact(&mut self.copied)?)
    }

    fn payload(&self) -> &[u8] {
        self.lent.map_or(&self.copied, |length| &self.file.buffer()[..length])
    }

    /// Steps over unused space. A hole of any size takes one step.
    fn skip_zeros(&mut self) -> Result<(), Cause> {
        while self.offset < self.end {
            let words = self.file.fill_buf()?.as_chunks::<8>().0;
            let zeros = 8 * words.iter().take_while(|word| **word == [0; 8]).count();
            if zeros == 0 {
                break;
            }
            self.file.consume(zeros);
            self.offset += zeros as u64;
            if zeros == BUFFER_BYTES {
                self.offset = self.next_data().max(self.offset);
                self.file.seek(SeekFrom::Start(self.offset))?;
            }
        }
        Ok(())
    }

    fn next_data(&self) -> u64 {
        // SAFETY: `lseek` takes no pointer, and the descriptor is open. The caller seeks afterwards.
        let found =
            unsafe { libc::lseek(self.file.get_ref().as_raw_fd(), self.offset as i64, libc::SEEK_DATA) };
        match u64::try_from(found) {
            Ok(found) => found & !7,
            Err(_) if std::io::Error::last_os_error().raw_os_error() == Some(libc::ENXIO) => self.end,
            Err(_) => self.offset,
        }
    }
}

impl Source for Records {
    fn next(&mut self) -> Result<Option<Record<'_>>, Cause> {
        loop {
            if self.passed < self.expansion.len() {
                self.passed += 1;
                let next = self.expansion.get(self.passed - 1);
                return Ok(next.map(|(tag, payload)| Record { tag, offset: self.expanded_at, payload }));
            }
            self.file.consume(self.lent.take().unwrap_or(0));
            self.skip_zeros()?;
            if self.offset >= self.end {
                return Ok(None);
            }
            let offset = self.offset;
            let mut word = [0; 8];
            self.file.read_exact(&mut word)?;
            let envelope = Envelope::from_word(u64::from_le_bytes(word));
            let length = usize::from(envelope.words) * 8;
            self.offset += 8 + length as u64;
            if word == [0; 8] {
                continue;
            }
            if length > MAX_PAYLOAD_BYTES || self.offset > self.end {
                return Err(Cause::damaged(format!("the record at byte {offset} has an impossible length")));
            }
            self.read_payload(length)?;
            let is = |tag| Envelope::of(tag, self.payload()).checksum == envelope.checksum;
            let intact = match Tag::from_code(envelope.tag) {
                Some(tag) => is(tag),
                // A later shim may add kinds of record. One whose checksum is that of a kind
                // known here, or that names no kind, has lost its tag instead.
                None => envelope.tag != 0 && !(1..=u8::MAX.into()).filter_map(Tag::from_code).any(is),
            };
            if !intact {
                return Err(Cause::damaged(format!("the record at byte {offset} fails its checksum")));
            }
            match Tag::from_code(envelope.tag) {
                None | Some(Tag::Pending) => {}
                Some(tag) if Expansion::is_needed(tag) => {
                    let mut expansion = std::mem::take(&mut self.expansion);
                    let garbled =
                        || Cause::damaged(format!("the {tag:?} record at byte {offset} is garbled"));
                    expansion.fill(tag, self.payload()).ok_or_else(garbled)?;
                    (self.expansion, self.expanded_at, self.passed) = (expansion, offset, 0);
                }
                Some(tag) => return Ok(Some(Record { tag, offset, payload: self.payload() })),
            }
        }
    }
}
