//! Reads what is new in a growing trace, and reads again only the records that change in place.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use foldhash::HashMap;
use gpuleak_format::{Envelope, HEADER_BYTES, MAX_PAYLOAD_BYTES, Tag};

use crate::read::Cause;
use crate::read::expand::Expansion;
use crate::read::records::Record;

/// It holds any record.
const CHUNK_BYTES: u64 = 256 << 10;

pub struct Tail {
    /// The kinds of record that are visited at every reading. The others are visited once.
    again: &'static [Tag],
    /// Those records, and the space that is reserved but not yet written.
    open: Vec<Range<u64>>,
    end: u64,
    expansion: Expansion,
    /// By the offset of each log that is not full, how many of its entries have been visited.
    logs: HashMap<u64, usize>,
}

impl Tail {
    pub fn new(again: &'static [Tag]) -> Tail {
        Tail {
            again,
            open: Vec::new(),
            end: HEADER_BYTES as u64,
            expansion: Expansion::default(),
            logs: HashMap::default(),
        }
    }

    /// `end` is the header's. A record that is written just as it is read can look damaged, so after
    /// an error it is worth another try, which misses nothing.
    pub fn read(&mut self, file: &File, end: u64, mut visit: impl FnMut(Record)) -> Result<(), Cause> {
        self.keep(self.end..end);
        self.end = self.end.max(end);
        let (mut buffer, mut result) = (Vec::new(), Ok(()));
        for mut range in std::mem::take(&mut self.open) {
            while result.is_ok() && !range.is_empty() {
                buffer.resize((range.end - range.start).min(CHUNK_BYTES) as usize, 0);
                let read = file.read_exact_at(&mut buffer, range.start).map_err(Cause::from);
                result = read.and_then(|()| self.walk(&buffer, &mut range, &mut visit));
            }
            self.keep(range);
        }
        result
    }

    /// `bytes` are the start of `range`, which is left with what was not passed.
    fn walk(
        &mut self,
        mut bytes: &[u8],
        range: &mut Range<u64>,
        visit: &mut impl FnMut(Record),
    ) -> Result<(), Cause> {
        while let Some((word, rest)) = bytes.split_first_chunk::<8>() {
            let (offset, envelope) = (range.start, Envelope::from_word(u64::from_le_bytes(*word)));
            let damaged = || Err(Cause::damaged(format!("the record at byte {offset} is not whole")));
            let length = usize::from(envelope.words) * 8;
            let next = offset + 8 + length as u64;
            if length > MAX_PAYLOAD_BYTES || next > range.end {
                return damaged();
            }
            let Some((payload, rest)) = rest.split_at_checked(length) else { break };
            match Tag::from_code(envelope.tag) {
                Some(tag) if Envelope::of(tag, payload) != envelope => return damaged(),
                Some(Tag::Pending) => self.keep(offset..next),
                Some(tag @ (Tag::Log | Tag::ShortTally | Tag::NarrowTally)) => {
                    if self.expansion.fill(tag, payload).is_none() {
                        return damaged();
                    }
                    let new = self.logs.remove(&offset).unwrap_or(0)..;
                    let records = new.map_while(|index| self.expansion.get(index));
                    records.for_each(|(tag, payload)| visit(Record { tag, offset, payload }));
                    self.logs.extend(self.expansion.is_open.then_some((offset, self.expansion.len())));
                    if self.expansion.is_open || tag != Tag::Log && self.again.contains(&Tag::Tally) {
                        self.keep(offset..next);
                    }
                }
                Some(tag) => {
                    visit(Record { tag, offset, payload });
                    if self.again.contains(&tag) {
                        self.keep(offset..next);
                    }
                }
                // Zeros, a later shim's record, or the payload of a record whose envelope was still zeros.
                None => self.keep(offset..next),
            }
            (bytes, range.start) = (rest, next);
        }
        Ok(())
    }

    fn keep(&mut self, range: Range<u64>) {
        match self.open.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.open.push(range),
        }
    }
}
