//! The native blocks that the search has reached, and has yet to read.
//!
//! A framework's client or context knows every buffer, often by a shorter path than the array that keeps
//! it does. So each object first gets a small share of blocks, and those that lead to more go on afterwards.

use super::tree::Id;
use crate::store::scratch::Scratch;

/// Enough for an array's own blocks, down to its data.
const SHARE: u8 = 64;

pub struct Frontier {
    /// Indexes of nodes, in the order in which they were reached.
    queue: Scratch<u32>,
    taken: usize,
    /// Those whose object had used up its share.
    postponed: Scratch<u32>,
    /// For each object, how many blocks it has reached.
    claims: Scratch<u8>,
    is_rationed: bool,
}

impl Frontier {
    pub fn new() -> Frontier {
        let (queue, postponed, claims) = (Scratch::new(), Scratch::new(), Scratch::new());
        Frontier { queue, taken: 0, postponed, claims, is_rationed: true }
    }

    /// Holds objects to their shares again, until nothing else is left to read.
    pub fn ration(&mut self) {
        self.is_rationed = true;
    }

    pub fn add(&mut self, node: usize, owner: Id) -> Option<()> {
        self.queue.push(node as u32)?;
        let missing = (owner as usize + 1).saturating_sub(self.claims.len());
        self.claims.extend(core::iter::repeat_n(0, missing))?;
        self.claims.get_mut(owner as usize).map(|claims| *claims = claims.saturating_add(1))
    }

    #[inline(always)]
    pub fn has_share(&self, owner: Id) -> bool {
        !self.is_rationed || self.claims.get(owner as usize).is_none_or(|&claims| claims < SHARE)
    }

    pub fn postpone(&mut self, node: usize) -> Option<()> {
        self.postponed.push(node as u32)
    }

    /// The next node to read, unless `limit` have been taken.
    pub fn next(&mut self, limit: usize) -> Option<usize> {
        (self.taken < limit).then_some(())?;
        if self.taken == self.queue.len() && !self.postponed.is_empty() {
            self.is_rationed = false;
            self.queue.extend(self.postponed.iter().copied());
            self.postponed.clear();
        }
        let node = *self.queue.get(self.taken)?;
        self.taken += 1;
        Some(node as usize)
    }

    pub fn taken(&self) -> usize {
        self.taken
    }

    pub fn is_done(&self) -> bool {
        self.taken == self.queue.len() && self.postponed.is_empty()
    }
}
