//! Records that are updated in place.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A part of the file that is updated in place.
pub struct Live<T>(pub(super) NonNull<T>);

// SAFETY: it is a pointer into a mapping that is never unmapped, to integers that are only reached
// through atomics, or by the one thread that the users of `Live` agree on.
unsafe impl<T> Send for Live<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Live<T> {}
// SAFETY: `None` is the null pointer.
unsafe impl<T> crate::store::arena::Zeroed for Option<Live<T>> {}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Live<T> {}

impl<T: FromBytes + IntoBytes + Copy> Live<T> {
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }

    /// Replaces the value. A reader, or a writer that races, may see some fields of each.
    pub fn store(self, value: &T)
    where
        T: Immutable,
    {
        for (index, word) in value.as_bytes().as_chunks::<8>().0.iter().enumerate() {
            // SAFETY: the record is aligned, as long as `value`, and mapped for good.
            unsafe { AtomicU64::from_ptr(self.as_ptr().cast::<u64>().add(index)) }
                .store(u64::from_le_bytes(*word), Relaxed);
        }
    }
}

/// An integer field of a [`Live`] record, as an atomic.
macro_rules! field {
    ($live:expr, $($path:ident).+) => {{
        let record = $live.as_ptr();
        // SAFETY: the record is aligned and mapped for good, and any bits are valid in it.
        unsafe { $crate::trace::Integer::atomic(&raw mut (*record).$($path).+) }
    }};
}
pub(crate) use field;

pub trait Integer {
    type Atomic: 'static;

    /// # Safety
    /// `place` is aligned, and valid for good.
    unsafe fn atomic(place: *mut Self) -> &'static Self::Atomic {
        // SAFETY: each atomic has its integer's layout, and the caller vouches for the place.
        unsafe { &*place.cast() }
    }
}

impl Integer for u32 {
    type Atomic = AtomicU32;
}

impl Integer for i32 {
    type Atomic = core::sync::atomic::AtomicI32;
}

impl Integer for u64 {
    type Atomic = AtomicU64;
}
