//! A shared reference that is set at most once.

use super::arena::{SPARSE, Zeroed};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::*};

#[repr(transparent)]
pub struct Slot<T: 'static>(AtomicPtr<T>);

// SAFETY: a null pointer is the empty slot.
unsafe impl<T> Zeroed for Slot<T> {}

impl<T: Sync> Slot<T> {
    pub const fn new() -> Self {
        Slot(AtomicPtr::new(null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `set` stores here, and it stores a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Threads that race may each run `make`, and all get the same one of the results.
    #[inline(always)]
    pub fn get_or_set(&self, make: impl FnOnce() -> Option<T>) -> Option<&'static T> {
        self.get().or_else(|| Some(self.set(SPARSE.put(make()?)?)))
    }

    /// Returns what the slot holds afterwards: `value`, or what another thread set first.
    pub fn set(&self, value: &'static T) -> &'static T {
        let _ = self.0.compare_exchange(null_mut(), core::ptr::from_ref(value).cast_mut(), AcqRel, Acquire);
        self.get().unwrap_or(value)
    }
}
