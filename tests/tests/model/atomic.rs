//! Stands in for `core::sync::atomic`, with the same layouts. The memory of each holds only its first value.
//!
//! loom is corrected in two places where it would report what can't happen:
//! - It doesn't order a store among other threads' exchanges. So each store is an exchange here.
//! - It takes `SeqCst` for `AcqRel`. So a thread's `SeqCst` read is fenced after a `SeqCst` write of its own.

use crate::memory::{self, Word};
use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::Ordering::*;

pub use loom::sync::atomic::fence;
pub use std::sync::atomic::{Ordering, compiler_fence};

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicI32 = Atomic<i32>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

#[derive(Default)]
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);

// SAFETY: all threads of a model run on one of the system's.
unsafe impl<T> Sync for Atomic<T> {}
// SAFETY: as above.
unsafe impl<T> Send for Atomic<T> {}

pub trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

macro_rules! bits {
    ($($(<$parameter:ident>)? for $type:ty: |$bits:ident| $value:expr;)*) => {$(
        impl$(<$parameter>)? Bits for $type {
            fn to_bits(self) -> u64 {
                self as _
            }

            fn from_bits($bits: u64) -> Self {
                $value
            }
        }
    )*};
}

bits! {
    for bool: |bits| bits != 0;
    for u8: |bits| bits as _;
    for i32: |bits| bits as _;
    for u32: |bits| bits as _;
    for u64: |bits| bits;
    for usize: |bits| bits as _;
    <T> for *mut T: |bits| bits as _;
}

impl Word {
    fn encode(&self, value: impl Bits) -> u64 {
        value.to_bits().wrapping_sub(self.initial)
    }

    fn decode<T: Bits>(&self, change: u64) -> T {
        T::from_bits(change.wrapping_add(self.initial))
    }
}

loom::thread_local!(static HAS_WRITTEN: Cell<bool> = Cell::new(false));

fn before_reading(order: Ordering) {
    if order == SeqCst && HAS_WRITTEN.with(Cell::take) {
        fence(SeqCst);
    }
}

fn after_writing(order: Ordering) {
    if order == SeqCst {
        HAS_WRITTEN.with(|written| written.set(true));
    }
}

impl<T: Bits> From<T> for Atomic<T> {
    fn from(value: T) -> Self {
        Atomic::new(value)
    }
}

impl<T: Bits> Atomic<T> {
    pub const fn new(value: T) -> Self {
        Atomic(UnsafeCell::new(value))
    }

    /// # Safety
    /// `place` is aligned, and valid for `'a`.
    pub unsafe fn from_ptr<'a>(place: *mut T) -> &'a Self {
        // SAFETY: the layouts are the same, and the caller vouches for the place.
        unsafe { &*place.cast() }
    }

    fn word(&self) -> Word {
        // SAFETY: nothing else runs meanwhile.
        memory::word(self, unsafe { *self.0.get() }.to_bits())
    }

    fn exchange(&self, order: Ordering, operation: impl FnOnce(&Word) -> u64) -> T {
        let word = self.word();
        before_reading(order);
        let old = operation(&word);
        after_writing(order);
        word.decode(old)
    }

    pub fn load(&self, order: Ordering) -> T {
        let word = self.word();
        before_reading(order);
        word.decode(word.change.load(order))
    }

    pub fn store(&self, value: T, order: Ordering) {
        let word = self.word();
        word.change.swap(word.encode(value), if order == SeqCst { Release } else { order });
        after_writing(order);
    }

    pub fn swap(&self, value: T, order: Ordering) -> T {
        self.exchange(order, |word| word.change.swap(word.encode(value), order))
    }

    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.exchange(order, |word| word.change.fetch_add(value.to_bits(), order))
    }

    pub fn fetch_or(&self, value: T, order: Ordering) -> T {
        assert_eq!(self.word().initial, 0);
        self.exchange(order, |word| word.change.fetch_or(value.to_bits(), order))
    }

    pub fn fetch_max(&self, value: T, order: Ordering) -> T {
        assert_eq!(self.word().initial, 0);
        self.exchange(order, |word| word.change.fetch_max(value.to_bits(), order))
    }

    pub fn compare_exchange(&self, old: T, new: T, set: Ordering, get: Ordering) -> Result<T, T> {
        let word = self.word();
        before_reading(get);
        let result = word.change.compare_exchange(word.encode(old), word.encode(new), set, get);
        result.inspect(|_| after_writing(set)).map(|old| word.decode(old)).map_err(|old| word.decode(old))
    }

    pub fn fetch_update(
        &self,
        set: Ordering,
        get: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(get);
        while let Some(new) = change(old) {
            match self.compare_exchange(old, new, set, get) {
                Ok(old) => return Ok(old),
                Err(found) => old = found,
            }
        }
        Err(old)
    }
}
