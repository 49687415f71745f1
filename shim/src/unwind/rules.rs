//! One unwind rule per return address: [read](super::rows) once, then cached.

use super::Unwinder;
use super::rows::Context;
use crate::arch::{Rule, rule_by_code};
use crate::store::arena::{SPARSE, Zeroed};
use crate::sys::memory::readable;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::*};

const SET_BITS: u32 = 14;

/// A rule in the low 48 bits, and the id of the address's module above.
#[derive(Clone, Copy)]
pub struct Known(u64);

impl Known {
    #[inline(always)]
    pub fn rule(self) -> Rule {
        Rule::unpack(self.0)
    }

    #[inline(always)]
    pub fn module(self) -> u16 {
        (self.0 >> 48) as u16
    }
}

/// The address is stored mixed with the data, so that halves of two racing writes match nothing.
struct Cached {
    sealed_address: AtomicU64,
    data: AtomicU64,
}

#[inline(always)]
fn seal(data: u64) -> u64 {
    data.wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes()
}

impl Cached {
    #[inline(always)]
    fn load(&self) -> (usize, Known) {
        // Pairs with `store`, so that the module that the data names can be found.
        let data = self.data.load(Acquire);
        ((self.sealed_address.load(Relaxed) ^ seal(data)) as usize, Known(data))
    }

    fn store(&self, (address, Known(data)): (usize, Known)) {
        self.data.store(data, Release);
        self.sealed_address.store(address as u64 ^ seal(data), Relaxed);
    }
}

#[repr(align(64))]
struct Set([Cached; 4]);

// SAFETY: it is integers. Zeros are an entry for address 0, which is never looked up.
unsafe impl Zeroed for Set {}

pub struct Rules(&'static [Set; 1 << SET_BITS]);

impl Rules {
    pub fn new() -> Option<Self> {
        Some(Rules(SPARSE.zeroed()?))
    }

    /// Neighbouring calls share cache lines and pages, which keeps a small program's part small.
    #[inline(always)]
    fn set(&self, address: usize) -> &Set {
        &self.0[((address >> 4) + (address >> (4 + SET_BITS))) % (1 << SET_BITS)]
    }

    pub fn forget(&self, range: Range<usize>) {
        for cached in self.0.iter().flat_map(|set| &set.0).filter(|cached| range.contains(&cached.load().0)) {
            cached.store((0, Known(0)));
        }
    }
}

impl Unwinder {
    /// For the frame that `return_address` returns into. `None` only if recording has to stop.
    #[inline(always)]
    pub(super) fn rule(&self, return_address: usize, context: &mut Context) -> Option<Known> {
        let set = self.rules.set(return_address);
        match set.0.iter().map(Cached::load).find(|&(address, _)| address == return_address) {
            Some((_, known)) => Some(known),
            None => self.learn_rule(set, return_address, context),
        }
    }

    #[cold]
    #[inline(never)]
    fn learn_rule(&self, set: &Set, return_address: usize, context: &mut Context) -> Option<Known> {
        let call = return_address - 1;
        // Not cached: generated code comes and goes unseen, and a library may take its place.
        let Some(library) = context.library(call) else { return Some(Known(Rule::Missing.pack())) };
        // Go's functions have no unwind information. Code may be mapped for execution alone.
        let by_code = || {
            let code = library.bytes_from(return_address)?;
            let code = code.get(..32).unwrap_or(code);
            let last = return_address + code.len().saturating_sub(8);
            (readable(return_address) && readable(last)).then(|| rule_by_code(code))?
        };
        let rule = context.rule(&library, call as u64).or_else(by_code).unwrap_or(Rule::Missing);
        let known = Known(rule.pack() | u64::from(self.modules.id(self.trace, &library)?) << 48);
        // Entries are never copied: a copy could bring one back that `forget` has just removed.
        let victim = set.0.iter().find(|cached| cached.load().0 == 0);
        victim.or(set.0.get((crate::sys::ticks::ticks() >> 6) as usize % 4))?.store((return_address, known));
        Some(known)
    }
}
