//! A trace's records, rearranged without loss so that they compress well.
//!
//! Each field of each kind of record has a column of its own, which holds the differences between
//! its values. A frame is its number in the order of first appearance.

use foldhash::HashMap;
use gpuleak_format::{MAX_PAYLOAD_BYTES, Tag};
use serde::{Deserialize, Serialize};

use crate::read::Cause;
use crate::read::records::{Record, Source};

#[derive(Default, Serialize, Deserialize)]
pub struct Columns {
    /// The tag of each record, and its length in words.
    envelopes: Vec<u8>,
    /// The tails that are text, and the records that have no layout.
    bytes: Vec<u8>,
    /// Each frame's number, or 0 for the next of `new_frames`.
    frames: Vec<u8>,
    new_frames: Vec<u8>,
    /// By tag and then by field.
    fields: [[Vec<u8>; MAX_FIELDS]; LAID_OUT_TAGS],
}

const LAID_OUT_TAGS: usize = 12;
const MAX_FIELDS: usize = 18;

enum Tail {
    Bytes,
    Frames,
    /// Rows of this many fields.
    Rows(usize),
}

/// How many 32-bit fields a record starts with, and what follows. This is part of the pack's
/// format. Any record fits any layout, so it need not follow a change to the records.
fn layout(tag: Tag) -> (usize, Tail) {
    match tag {
        Tag::Stack => (4, Tail::Frames),
        Tag::Site => (8, Tail::Bytes),
        Tag::Findings => (2, Tail::Rows(8)),
        Tag::Samples => (2, Tail::Rows(6)),
        Tag::Series => (10, Tail::Rows(8)),
        _ => (0, Tail::Bytes),
    }
}

/// The column of each field of a payload with this many, up to its bytes or frames.
fn field_columns(head: usize, tail: &Tail, fields: usize) -> impl Iterator<Item = usize> + use<> {
    let row = if let Tail::Rows(row) = tail { *row } else { 0 };
    (0..head).chain((head..head + row).cycle()).take(fields)
}

#[derive(Default)]
pub struct Encoder {
    pub columns: Columns,
    last: [[u32; MAX_FIELDS]; LAID_OUT_TAGS],
    numbers: HashMap<[u8; 8], u32>,
}

impl Encoder {
    pub fn add(&mut self, &Record { tag, payload, .. }: &Record) {
        let columns = &mut self.columns;
        put(&mut columns.envelopes, tag as u32);
        put(&mut columns.envelopes, payload.len() as u32 / 8);
        let (head, tail) = layout(tag);
        let mut rest = payload;
        for (column, field) in field_columns(head, &tail, payload.len() / 4).zip(payload.as_chunks().0) {
            let value = u32::from_le_bytes(*field);
            let change = value.wrapping_sub(std::mem::replace(&mut self.last[tag as usize][column], value));
            put(&mut columns.fields[tag as usize][column], change << 1 ^ (change as i32 >> 31) as u32);
            rest = &rest[4..];
        }
        let Tail::Frames = tail else { return columns.bytes.extend(rest) };
        for frame in rest.as_chunks().0 {
            let next = self.numbers.len() as u32 + 1;
            let number = *self.numbers.entry(*frame).or_insert(next);
            if number == next {
                columns.new_frames.extend(frame);
            }
            put(&mut columns.frames, if number == next { 0 } else { number });
        }
    }
}

pub struct Decoder<'a> {
    envelopes: &'a [u8],
    bytes: &'a [u8],
    frames: &'a [u8],
    new_frames: &'a [[u8; 8]],
    frames_seen: usize,
    /// What is left of each column, and its latest value.
    fields: [[(&'a [u8], u32); MAX_FIELDS]; LAID_OUT_TAGS],
    offset: u64,
    payload: Vec<u8>,
}

impl<'a> Decoder<'a> {
    /// The records can take more room than their trace did, which had them in short forms.
    pub fn new(columns: &'a Columns) -> Self {
        Decoder {
            envelopes: &columns.envelopes,
            bytes: &columns.bytes,
            frames: &columns.frames,
            new_frames: columns.new_frames.as_chunks().0,
            frames_seen: 0,
            fields: columns.fields.each_ref().map(|fields| fields.each_ref().map(|field| (&field[..], 0))),
            offset: 0,
            payload: Vec::new(),
        }
    }

    /// Fills `payload`, and gives its tag's code.
    fn decode(&mut self) -> Option<u16> {
        let code = take(&mut self.envelopes)?.try_into().ok()?;
        let length = take(&mut self.envelopes)? as usize * 8;
        self.offset += 8 + length as u64;
        if length > MAX_PAYLOAD_BYTES {
            return None;
        }
        let (head, tail) = Tag::from_code(code).map_or((0, Tail::Bytes), layout);
        self.payload.clear();
        for column in field_columns(head, &tail, length / 4) {
            let (rest, value) = &mut self.fields[usize::from(code)][column];
            let change = take(rest)?;
            *value = value.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
            self.payload.extend(value.to_le_bytes());
        }
        let left = length - self.payload.len();
        let Tail::Frames = tail else {
            self.payload.extend(self.bytes.split_off(..left)?);
            return Some(code);
        };
        for _ in 0..left / 8 {
            let number = take(&mut self.frames)? as usize;
            self.frames_seen += usize::from(number == 0);
            let number = if number == 0 { self.frames_seen } else { number };
            self.payload.extend(self.new_frames.get(number - 1)?);
        }
        Some(code)
    }
}

impl Source for Decoder<'_> {
    fn next(&mut self) -> Result<Option<Record<'_>>, Cause> {
        while !self.envelopes.is_empty() {
            let offset = self.offset;
            let code = self.decode().ok_or_else(|| Cause::damaged("a packed record can't be decoded"))?;
            if let Some(tag) = Tag::from_code(code) {
                return Ok(Some(Record { tag, offset, payload: &self.payload }));
            }
        }
        Ok(None)
    }
}

/// LEB128.
fn put(column: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        column.push(number as u8 | 0x80);
        number >>= 7;
    }
    column.push(number as u8);
}

fn take(column: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *column.split_off_first()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_records_come_back(records in prop::collection::vec(
            (1..=18u16, prop::collection::vec(prop_oneof![0..4u64, Just(1 << 31), any::<u64>()], 0..24)),
            0..12,
        )) {
            let bytes = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
            let mut encoder = Encoder::default();
            for (code, words) in &records {
                encoder.add(&Record { tag: Tag::from_code(*code).unwrap(), offset: 0, payload: &bytes(words) });
            }
            let mut decoder = Decoder::new(&encoder.columns);
            for (code, words) in &records {
                let record = decoder.next().unwrap().unwrap();
                prop_assert_eq!((record.tag as u16, record.payload), (*code, &bytes(words)[..]));
            }
            prop_assert!(decoder.next().unwrap().is_none());
        }
    }
}
