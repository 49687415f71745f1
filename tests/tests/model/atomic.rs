//! loom's atomics, in a form that a constant or zeroed memory can hold, as the shim's do.
//! Each is a number, by which it is given one of a stock of real ones on first use.

use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

pub use std::sync::atomic::Ordering;

type Real = Arc<loom::sync::atomic::AtomicUsize>;

static STOCK: Mutex<(Vec<Real>, usize)> = Mutex::new((Vec::new(), 0));

/// Call this at the start of each execution, before any thread is spawned.
pub fn restock() {
    *STOCK.lock().unwrap() = ((0..40).map(|_| Real::default()).collect(), 0);
}

#[derive(Default)]
struct Word(AtomicUsize);

impl Word {
    const fn zero() -> Word {
        Word(AtomicUsize::new(0))
    }

    fn real(&self) -> Real {
        let (stock, taken) = &mut *STOCK.lock().unwrap();
        if self.0.load(Ordering::Relaxed) == 0 {
            *taken += 1;
            self.0.store(*taken, Ordering::Relaxed);
        }
        stock[self.0.load(Ordering::Relaxed) - 1].clone()
    }
}

pub struct AtomicBool(Word);

impl AtomicBool {
    pub const fn new(value: bool) -> Self {
        assert!(!value);
        AtomicBool(Word::zero())
    }

    pub fn compare_exchange(
        &self,
        old: bool,
        new: bool,
        set: Ordering,
        get: Ordering,
    ) -> Result<usize, usize> {
        self.0.real().compare_exchange(old.into(), new.into(), set, get)
    }

    pub fn store(&self, value: bool, order: Ordering) {
        self.0.real().store(value.into(), order);
    }
}

pub struct AtomicPtr<T>(Word, PhantomData<fn() -> T>);

impl<T> Default for AtomicPtr<T> {
    fn default() -> Self {
        AtomicPtr(Word::zero(), PhantomData)
    }
}

impl<T> AtomicPtr<T> {
    pub const fn new(value: *mut T) -> Self {
        assert!(value.is_null());
        AtomicPtr(Word::zero(), PhantomData)
    }

    pub fn load(&self, order: Ordering) -> *mut T {
        self.0.real().load(order) as _
    }

    pub fn store(&self, value: *mut T, order: Ordering) {
        self.0.real().store(value as _, order);
    }

    pub fn compare_exchange(
        &self,
        old: *mut T,
        new: *mut T,
        set: Ordering,
        get: Ordering,
    ) -> Result<usize, usize> {
        self.0.real().compare_exchange(old as _, new as _, set, get)
    }

    pub fn fetch_update(
        &self,
        set: Ordering,
        get: Ordering,
        mut change: impl FnMut(*mut T) -> Option<*mut T>,
    ) -> Result<usize, usize> {
        self.0.real().fetch_update(set, get, |old| change(old as _).map(|new| new as _))
    }
}
