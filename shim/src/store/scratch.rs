//! A vector for one thread's passing use, on a mapping of its own.

use crate::arch::page_size;
use crate::sys::memory;
use core::ops::{Deref, DerefMut, Range};
use core::ptr::NonNull;

pub struct Scratch<T: Copy> {
    items: NonNull<T>,
    length: usize,
    mapped: usize,
}

// SAFETY: it owns its mapping, as a vector owns its block.
unsafe impl<T: Copy + Send> Send for Scratch<T> {}

impl<T: Copy> Scratch<T> {
    pub const fn new() -> Self {
        Scratch { items: NonNull::dangling(), length: 0, mapped: 0 }
    }

    pub fn filled(count: usize, value: T) -> Option<Self> {
        let mut scratch = Self::new();
        scratch.reserve(count)?;
        scratch.extend(core::iter::repeat_n(value, count))?;
        Some(scratch)
    }

    /// Its pages cost nothing until they are touched.
    pub fn zeroed(count: usize) -> Option<Self>
    where
        T: super::arena::Zeroed,
    {
        let mut scratch = Self::new();
        scratch.reserve(count)?;
        scratch.length = count;
        Some(scratch)
    }

    /// Makes room for `count` items in all.
    pub fn reserve(&mut self, count: usize) -> Option<()> {
        let wanted =
            count.checked_mul(size_of::<T>())?.checked_next_multiple_of(page_size().max(16 << 10))?;
        if wanted > self.mapped {
            let address = match self.mapped {
                0 => memory::map(wanted),
                // SAFETY: the mapping is ours, and `&mut self` shows that nothing borrows it.
                mapped => unsafe { memory::remap(self.items.as_ptr() as usize, mapped, wanted) },
            };
            self.items = NonNull::new(address.ok()? as *mut T)?;
            self.mapped = wanted;
            if wanted >= 4 << 20 {
                memory::set_huge_pages(self.items.as_ptr() as usize, wanted, true);
            }
        }
        Some(())
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Option<()> {
        if (self.length + 1) * size_of::<T>() > self.mapped {
            self.reserve(2 * self.length + 1)?;
        }
        // SAFETY: there is room for one more.
        unsafe { self.items.add(self.length).write(item) };
        self.length += 1;
        Some(())
    }

    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Option<()> {
        items.into_iter().try_for_each(|item| self.push(item))
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.length -= 1;
        Some(last)
    }

    pub fn clear(&mut self) {
        self.length = 0;
    }

    pub fn mapping(&self) -> Range<usize> {
        let start = self.items.as_ptr() as usize;
        start..start + self.mapped
    }
}

impl<T: Copy> Deref for Scratch<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `length` items have been written, or are zeros.
        unsafe { core::slice::from_raw_parts(self.items.as_ptr(), self.length) }
    }
}

impl<T: Copy> DerefMut for Scratch<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `length` items have been written or are zeros, and are ours alone.
        unsafe { core::slice::from_raw_parts_mut(self.items.as_ptr(), self.length) }
    }
}

impl<T: Copy> Drop for Scratch<T> {
    fn drop(&mut self) {
        if self.mapped != 0 {
            // SAFETY: the mapping is ours, and nothing borrows it any more.
            unsafe { memory::unmap(self.items.as_ptr() as usize, self.mapped) };
        }
    }
}
