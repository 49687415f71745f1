//! The lighter modes, in which most heap blocks get no stack.
//!
//! Such a block is in no total, but is in the table like any other. So the scan still follows the
//! pointers in it, and nothing looks lost for want of its owner.

use super::{Recorder, Stamp};
use crate::arch::Entry;
use crate::record::local::local;
use crate::settings::Mode;
use crate::unwind::modules::Role;
use gpuleak_format::Site;

/// In [`Mode::Sampled`], smaller blocks are drawn at random.
pub const SAMPLED_BELOW: usize = 16 << 10;

pub struct Sampler {
    /// Blocks of at least this size always get a stack.
    exact_from: usize,
    /// 0 if no other does.
    random: u64,
}

pub enum Choice {
    /// With these flags for its site.
    Stack(u32),
    NoStack,
}

impl Sampler {
    pub fn new(mode: Mode) -> Self {
        match mode {
            Mode::Full => Sampler { exact_from: 0, random: 0 },
            Mode::Sampled => Sampler { exact_from: SAMPLED_BELOW, random: crate::sys::ticks::ticks() | 1 },
            // A pool's chunk takes the stack of the block that it is in.
            Mode::Gpu => Sampler { exact_from: 1 << 20, random: 0 },
        }
    }

    /// Each block is drawn by itself, so no rhythm of the program's can bias the totals.
    #[inline(always)]
    pub fn choose(&mut self, size: usize) -> Choice {
        if size >= self.exact_from {
            return Choice::Stack(0);
        }
        self.random = self.random.wrapping_mul(0xf135_7aea_2e62_a9c5);
        if (1..=u64::MAX / Site::SAMPLING).contains(&self.random) {
            Choice::Stack(Site::SAMPLED)
        } else {
            Choice::NoStack
        }
    }
}

impl Recorder {
    /// The caller alone decides what the block may own.
    #[inline(always)]
    pub(super) fn stamp_without_stack(&mut self, entry: &Entry) -> Option<Stamp> {
        let role = self.tracker.caller(&self.image.unwinder, entry);
        Some(match self.or_stop(role)? {
            Role::Driver => Stamp::UNCOUNTED,
            role => Stamp::without_site(role == Role::Pool || local().pool.get().is_some()),
        })
    }
}
