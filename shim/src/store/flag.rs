//! Work that one thread does at a time, and that the others skip and never wait for.

use super::atomic::{AtomicBool, Ordering::SeqCst};
use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};

pub struct Flagged<T> {
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the flag lets one thread at a time reach the value.
unsafe impl<T: Send> Sync for Flagged<T> {}

impl<T> Flagged<T> {
    pub const fn new(value: T) -> Self {
        Flagged { taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    pub fn try_take(&self) -> Option<Taken<'_, T>> {
        self.taken.compare_exchange(false, true, SeqCst, SeqCst).is_ok().then(|| Taken(self))
    }
}

pub struct Taken<'a, T>(&'a Flagged<T>);

impl<T> Deref for Taken<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this holds the flag.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Taken<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this holds the flag.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Taken<'_, T> {
    fn drop(&mut self) {
        self.0.taken.store(false, SeqCst);
    }
}
