//! The words that a walk read: their addresses, and the segments that the memo keeps.

use super::memo::{NO_ADDRESS, Read, Segment};
use crate::arch::{Cursor, LEAST_PAGE};
use crate::store::arena::SPARSE;

const FEWEST_FRAMES: u16 = 6;
const MOST_FRAMES: u16 = 48;

pub struct Contents<'a> {
    pub addresses: &'a [usize],
    pub segments: &'a [Segment],
    pub reads: &'a [Read],
}

pub struct Log {
    addresses: &'static mut [usize],
    address_count: usize,
    reads: &'static mut [Read],
    segments: &'static mut [Segment],
    read_count: usize,
    segment_count: usize,
    current: Segment,
    /// Nothing but these reads decided the walk, and all of them are here.
    pub complete: bool,
}

impl Log {
    pub fn new(depth: usize) -> Option<Self> {
        let frames = depth + usize::from(MOST_FRAMES);
        Some(Log {
            reads: SPARSE.slice(3 * frames)?,
            segments: SPARSE.slice(frames / usize::from(FEWEST_FRAMES) + 1)?,
            read_count: 0,
            segment_count: 0,
            current: Segment::default(),
            addresses: SPARSE.slice(3 * frames)?,
            address_count: 0,
            complete: false,
        })
    }

    pub fn start(&mut self, cursor: &Cursor) {
        (self.read_count, self.segment_count, self.complete) = (0, 0, true);
        self.address_count = 0;
        self.note_address(cursor.base() + 8);
        self.open(cursor, 0);
    }

    pub fn open(&mut self, cursor: &Cursor, posture: u32) {
        let base = cursor.base();
        self.current = Segment { base, posture, frames: 0, first_read: self.read_count as u32, next_base: 0 };
        self.note_value(base + 8, cursor.return_word());
    }

    pub fn close(&mut self, next_base: usize) {
        match self.segments.get_mut(self.segment_count) {
            Some(segment) => *segment = Segment { next_base, ..self.current },
            None => self.complete = false,
        }
        self.segment_count += 1;
    }

    #[inline(always)]
    pub fn read(&mut self, address: usize, value: usize) {
        self.note_address(address);
        self.note_value(address, value);
    }

    #[inline(always)]
    fn note_address(&mut self, address: usize) {
        match self.addresses.get_mut(self.address_count) {
            Some(place) => *place = address,
            None => self.complete = false,
        }
        self.address_count += 1;
    }

    #[inline(always)]
    fn note_value(&mut self, address: usize, value: usize) {
        let offset = i32::try_from(address.wrapping_sub(self.current.base) as isize);
        match self.reads.get_mut(self.read_count).zip(offset.ok()) {
            Some((read, offset)) => *read = Read::new(offset, value),
            None => self.complete = false,
        }
        self.read_count += 1;
    }

    #[inline(always)]
    pub fn frame(&mut self) {
        self.current.frames = self.current.frames.saturating_add(1);
    }

    /// If a segment ends before `cursor`'s frame, the posture of the next. The choice goes by
    /// address, so that stacks with the same outer frames come to be cut at the same places.
    #[inline(always)]
    pub fn cut_at(&self, cursor: &Cursor) -> Option<u32> {
        let chosen =
            self.current.frames >= FEWEST_FRAMES && cursor.pc.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 61 == 0;
        if !chosen && self.current.frames < MOST_FRAMES {
            return None;
        }
        let posture = cursor.posture().filter(|_| {
            (1..NO_ADDRESS).contains(&cursor.return_word()) && cursor.base() > self.current.base
        })?;
        // Where the frame pointer was saved by an inner frame, each of those would need a segment of its own.
        (posture as u16 <= 8 || self.current.frames >= MOST_FRAMES).then_some(posture)
    }

    pub fn ends_on_a_new_page(&self) -> bool {
        let latest = self.addresses.get(self.address_count.saturating_sub(4)..self.address_count);
        latest.is_none_or(|latest| latest.windows(2).any(|pair| pair[0] / LEAST_PAGE != pair[1] / LEAST_PAGE))
    }

    pub fn contents(&self) -> Option<Contents<'_>> {
        self.complete.then_some(Contents {
            addresses: self.addresses.get(..self.address_count)?,
            segments: self.segments.get(..self.segment_count)?,
            reads: self.reads.get(..self.read_count)?,
        })
    }
}
