//! The stacks that one thread has seen, kept so that they can be recognised without unwinding.
//!
//! A walk is decided by where it starts and by the words that it reads. So a stack is remembered
//! as that list of reads, and recognised by making them again: the loads don't depend on each
//! other, and need no rules. The lists form a tree. Where a word differs from the remembered one,
//! its value leads to the run of reads that followed it then. Every read made here is one that a
//! walk would have made, so it is as safe, and the result is the same.

use super::Stack;
use crate::arch::{Entry, peek};
use crate::store::arena::{DENSE, SPARSE, Zeroed};

const FIRST_CELLS: usize = 1 << 11;
/// From this size on it doesn't stay in the processor's nearest caches.
const LARGE: usize = 1 << 15;
const MOST_CELLS: usize = 1 << 19;

/// The word at `offset` from the entry was `value`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Read {
    value: usize,
    pub offset: u32,
    /// 1 if the run is over, and its [`Leaf`] follows.
    end: u32,
}

// SAFETY: it is integers.
unsafe impl Zeroed for Read {}

impl Read {
    pub fn new(offset: u32, value: usize) -> Self {
        Read { value, offset, end: 0 }
    }
}

/// What is known of a whole stack.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Leaf {
    pub stack: Stack,
    /// The recorder's: the last question that it had about this stack, or 0, and the answer.
    pub question: u32,
    pub answer: u32,
}

const _: () = assert!(size_of::<Leaf>() == size_of::<Read>());

/// A run is a head, its reads, an end and a leaf. The head has the run's key: in `offset` the cell
/// whose read gave another value (0 for a first run), and that `value`.
pub struct Memo {
    cells: &'static mut [Read],
    used: usize,
    /// Open addressing, from a key to its run's head. A run has at least three cells, and there
    /// are half as many of these as cells, so some stay empty.
    heads: &'static mut [u32],
}

pub struct Found(usize);

/// The key that had no run, and how many reads it took to get there.
pub struct Miss {
    cell: u32,
    reads: u32,
    value: usize,
}

impl Memo {
    pub fn new() -> Option<Self> {
        Self::with_cells(FIRST_CELLS)
    }

    fn with_cells(count: usize) -> Option<Self> {
        let arena = if count >= LARGE { &DENSE } else { &SPARSE };
        Some(Memo { cells: arena.slice(count)?, used: 1, heads: arena.slice(count / 2)? })
    }

    pub fn clear(&mut self) {
        if self.used > 1 {
            self.heads.fill(0);
            self.used = 1;
        }
    }

    /// # Safety
    /// `index` is below `used`.
    #[inline(always)]
    unsafe fn cell(&mut self, index: usize) -> &mut Read {
        // SAFETY: `used` never exceeds the length.
        unsafe { self.cells.get_unchecked_mut(index) }
    }

    /// The head for a key, or else the empty slot where it belongs.
    #[inline(always)]
    fn head(&mut self, cell: u32, value: usize) -> Result<usize, usize> {
        let mut slot = (value ^ (cell as usize) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44;
        loop {
            slot &= self.heads.len().wrapping_sub(1);
            let Some(&head @ 1..) = self.heads.get(slot) else { return Err(slot) };
            // SAFETY: `heads` holds only cells that are in use.
            let key = unsafe { self.cell(head as usize) };
            if (key.offset, key.value) == (cell, value) {
                return Ok(head as usize);
            }
            slot += 1;
        }
    }

    #[inline(always)]
    pub fn find(&mut self, entry: &Entry) -> Result<Found, Miss> {
        let base = core::ptr::from_ref(entry) as usize;
        // The first read checks the return address, and with that the key gives the base.
        let first = entry.return_address ^ base.rotate_left(24);
        let mut head = self.head(0, first).map_err(|_| Miss { cell: 0, reads: 0, value: first })?;
        let mut reads = 0;
        // SAFETY: every run ends in a cell that matches nothing, so all indexes are in use.
        // For the words that are read, see the module's comment.
        unsafe {
            loop {
                let mut at = head + 1;
                let value = loop {
                    let read = self.cell(at);
                    let value = peek(base + read.offset as usize);
                    if value != read.value {
                        break value;
                    }
                    at += 1;
                };
                if self.cell(at).end != 0 {
                    return Ok(Found(at + 1));
                }
                reads += (at - head) as u32;
                head = self.head(at as u32, value).map_err(|_| Miss { cell: at as u32, reads, value })?;
            }
        }
    }

    #[inline(always)]
    pub fn leaf(&mut self, found: Found) -> Option<&mut Leaf> {
        // SAFETY: the two have the same size and alignment, and any bits are valid for both.
        self.cells.get_mut(found.0).map(|cell| unsafe { &mut *core::ptr::from_mut(cell).cast() })
    }

    /// Adds the walk that was made after `miss`. When there is no room, starts afresh instead.
    pub fn remember(&mut self, entry: &Entry, miss: Miss, reads: &[Read], leaf: Leaf) -> Option<Found> {
        let reads = reads.get(miss.reads as usize..).filter(|_| entry.return_address != 0)?;
        let (head, end) = (self.used, self.used + reads.len() + 3);
        let Some([key, body @ .., last, _]) = self.cells.get_mut(head..end) else {
            let larger =
                Some(4 * self.cells.len()).filter(|&count| count <= MOST_CELLS).and_then(Self::with_cells);
            match larger {
                Some(larger) => *self = larger,
                None => self.clear(),
            }
            return None;
        };
        *key = Read::new(miss.cell, miss.value);
        body.iter_mut().zip(reads).for_each(|(cell, read)| *cell = *read);
        // The return address is not 0, so this never matches.
        *last = Read { value: 0, offset: core::mem::offset_of!(Entry, return_address) as u32, end: 1 };
        *self.leaf(Found(end - 1))? = leaf;
        self.used = end;
        let slot = self.head(miss.cell, miss.value).err()?;
        *self.heads.get_mut(slot)? = head as u32;
        Some(Found(end - 1))
    }
}
