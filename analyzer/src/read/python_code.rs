//! A Python code object, and the three ways in which CPython has coded its lines.

use std::sync::{Arc, OnceLock};

use gpuleak_format::Frame;

pub struct PythonCode {
    pub name: Arc<str>,
    pub file: Arc<str>,
    /// The interpreter's minor version.
    pub minor: u32,
    pub first_line: u32,
    pub table: Vec<u8>,
    /// Where each range of instructions ends, and its line. A module's code is asked about thousands of times.
    pub(super) ranges: OnceLock<Vec<(u32, Option<u32>)>>,
}

impl PythonCode {
    /// The line of the instruction at this offset in bytes. Some instructions have none.
    pub fn line(&self, offset: u32) -> Option<u32> {
        if offset == Frame::NOT_STARTED {
            return Some(self.first_line);
        }
        let ranges = self.ranges.get_or_init(|| match self.minor {
            ..=9 => self.add_up(by_starts(&self.table)),
            10 => self.add_up(by_ranges(&self.table)),
            _ => self.add_up(by_locations(&self.table)),
        });
        ranges.get(ranges.partition_point(|&(end, _)| end <= offset))?.1
    }

    fn add_up(&self, entries: impl Iterator<Item = Entry>) -> Vec<(u32, Option<u32>)> {
        let (mut end, mut line, mut ranges) = (0u32, i64::from(self.first_line), Vec::new());
        for (length, change) in entries {
            (end, line) = (end.saturating_add(length), line.saturating_add(change.unwrap_or(0)));
            let line = change.and_then(|_| line.try_into().ok());
            ranges.pop_if(|(_, before)| *before == line);
            ranges.push((end, line));
        }
        ranges
    }
}

/// The length of a range in bytes and, if it has a line, how far that is from the one before.
type Entry = (u32, Option<i64>);

/// `co_lnotab`: each pair says how far on the next line starts, and how far that is from this one.
fn by_starts(table: &[u8]) -> impl Iterator<Item = Entry> {
    let pairs = || table.as_chunks().0.iter();
    let lengths = pairs().map(|&[length, _]| length.into()).chain([u32::MAX]);
    lengths.zip([0].into_iter().chain(pairs().map(|&[_, change]| i64::from(change as i8))).map(Some))
}

/// 3.10: each pair has the length of a range, and the change of line for it.
fn by_ranges(table: &[u8]) -> impl Iterator<Item = Entry> {
    let entry = |&[length, change]: &[u8; 2]| {
        (length.into(), (change as i8 != i8::MIN).then_some((change as i8).into()))
    };
    table.as_chunks().0.iter().map(entry)
}

/// From 3.11 on: only an entry's first byte has its top bit set. It holds the entry's form, and
/// how many instructions it covers.
fn by_locations(table: &[u8]) -> impl Iterator<Item = Entry> {
    table.chunk_by(|_, next| next & 0x80 == 0).map(|entry| {
        let change = match entry[0] >> 3 & 15 {
            0..=9 => Some(0),
            form @ 10..=12 => Some(i64::from(form - 10)),
            13 | 14 => Some(signed_number(&entry[1..])),
            _ => None,
        };
        (2 * (u32::from(entry[0] & 7) + 1), change)
    })
}

/// Six bits a byte, lowest first, and the seventh says that more follow. The lowest bit is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let length = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(bytes.len(), |last| last + 1);
    let number =
        bytes[..length.min(6)].iter().rev().fold(0, |number, byte| number << 6 | i64::from(byte & 0x3f));
    if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(minor: u32, table: &[u8], offsets: &[u32]) -> Vec<Option<u32>> {
        let code = PythonCode {
            name: "f".into(),
            file: "f.py".into(),
            minor,
            first_line: 100,
            table: table.into(),
            ranges: OnceLock::new(),
        };
        offsets.iter().map(|&offset| code.line(offset)).collect()
    }

    #[test]
    fn lines_go_forward_and_back_and_can_be_absent() {
        assert_eq!(lines(9, &[0, 1, 4, 127, 0, 3, 2, 0xfe], &[0, 2, 4, 6]), [101, 101, 231, 229].map(Some));
        let expected = [Some(101), None, Some(231), Some(229), None];
        assert_eq!(lines(10, &[2, 1, 2, 0x80, 0, 127, 2, 3, 2, 0xfe], &[0, 2, 4, 6, 8]), expected);
        assert_eq!(
            lines(11, &[0xd8, 0, 4, 0xf8, 0xe8, 0x44, 4, 0xf0, 5, 0, 1, 2], &[0, 2, 4, 6, 8]),
            expected
        );
    }

    #[test]
    fn a_frame_that_has_not_started_is_at_the_first_line() {
        assert_eq!(lines(10, &[2, 1], &[Frame::NOT_STARTED]), [Some(100)]);
    }

    #[test]
    fn a_damaged_table_gives_no_line() {
        assert_eq!(lines(12, &[0xe8, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f], &[0, 2]), [None, None]);
    }
}
