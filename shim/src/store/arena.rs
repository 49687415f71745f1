//! Memory that is taken once and kept for the life of the process.

use super::side_stack::with_room;
pub use super::slot::Slot;
use crate::arch::page_size;
use crate::sys::{memory, procfs, task};
use core::ops::{Range, RangeInclusive};
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

const FIRST_CHUNK: usize = 512 << 10;
const LARGEST_CHUNK: usize = 16 << 20;
/// From this size on, a chunk of a dense arena asks for huge pages.
const HUGE_CHUNK: usize = 4 << 20;

/// For what is touched only in parts.
pub static SPARSE: Arena = Arena::new(false);
/// For what is used in full, and read at random.
pub static DENSE: Arena = Arena::new(true);

/// Every chunk of every arena, for the scan to leave out.
static CHUNKS: AtomicPtr<Chunk> = AtomicPtr::new(null_mut());

/// Lies at the start of its mapping.
struct Chunk {
    length: usize,
    used: AtomicUsize,
    older: AtomicPtr<Chunk>,
}

pub struct Arena {
    current: AtomicPtr<Chunk>,
    dense: bool,
}

/// A type whose every field may be all zeros.
///
/// # Safety
/// It is so.
pub unsafe trait Zeroed {}

// SAFETY: these are integers and pointers, and arrays of such.
unsafe impl Zeroed for u8 {}
// SAFETY: as above.
unsafe impl Zeroed for u16 {}
// SAFETY: as above.
unsafe impl Zeroed for u32 {}
// SAFETY: as above.
unsafe impl Zeroed for usize {}
// SAFETY: as above.
unsafe impl Zeroed for u64 {}
// SAFETY: as above.
unsafe impl Zeroed for core::sync::atomic::AtomicU64 {}
// SAFETY: as above.
unsafe impl Zeroed for core::sync::atomic::AtomicU32 {}
// SAFETY: as above.
unsafe impl<T> Zeroed for AtomicPtr<T> {}
// SAFETY: as above.
unsafe impl<T> Zeroed for Option<&T> {}
// SAFETY: as above.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

impl Arena {
    const fn new(dense: bool) -> Self {
        Arena { current: AtomicPtr::new(null_mut()), dense }
    }

    /// Zeroed bytes. `align` is at most a page.
    pub fn take(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        loop {
            let current = self.current.load(Acquire);
            // SAFETY: a published chunk is never unmapped.
            let length = match unsafe { current.as_ref() } {
                Some(chunk) => match chunk.take(size, align) {
                    Some(taken) => return Some(taken),
                    None => (2 * chunk.length).min(LARGEST_CHUNK),
                },
                None => FIRST_CHUNK,
            };
            if size > length / 2 {
                return self.map_chunk(size.next_multiple_of(page_size()) + page_size())?.take(size, align);
            }
            // A thread that loses this race leaves its chunk unused, which costs one page.
            let fresh = core::ptr::from_ref(self.map_chunk(length)?).cast_mut();
            let _ = self.current.compare_exchange(current, fresh, Release, Relaxed);
        }
    }

    fn map_chunk(&self, length: usize) -> Option<&'static Chunk> {
        // Without the first chunk, the hooks could not even pass calls on.
        if !CHUNKS.load(Relaxed).is_null() && would_crowd_out_program(length) {
            return None;
        }
        let address = memory::map(length).ok()?;
        if length > FIRST_CHUNK {
            memory::set_huge_pages(address, length, self.dense && length >= HUGE_CHUNK);
        }
        let used = AtomicUsize::new(size_of::<Chunk>());
        // SAFETY: the mapping is fresh, aligned, larger than a `Chunk`, and never unmapped.
        let chunk = unsafe {
            (address as *mut Chunk).write(Chunk { length, used, older: AtomicPtr::default() });
            &*(address as *const Chunk)
        };
        let _ = CHUNKS.fetch_update(Release, Relaxed, |older| {
            chunk.older.store(older, Relaxed);
            Some(address as *mut Chunk)
        });
        Some(chunk)
    }

    pub fn put<T>(&self, value: T) -> Option<&'static mut T> {
        let place = self.take(size_of::<T>(), align_of::<T>())?.cast::<T>();
        // SAFETY: the place fits a `T`, is ours alone, and is never freed.
        unsafe {
            place.write(value);
            Some(&mut *place.as_ptr())
        }
    }

    pub fn zeroed<T: Zeroed>(&self) -> Option<&'static mut T> {
        self.slice(1)?.first_mut()
    }

    pub fn slice<T: Zeroed>(&self, count: usize) -> Option<&'static mut [T]> {
        let place = self.take(size_of::<T>().checked_mul(count)?, align_of::<T>())?;
        // SAFETY: the place fits them, is ours alone, is never freed, and zeros are valid.
        Some(unsafe { core::slice::from_raw_parts_mut(place.as_ptr().cast(), count) })
    }

    /// The first `count` of `items`, or all if they are fewer.
    pub fn collect<T>(&self, count: usize, items: impl Iterator<Item = T>) -> Option<&'static [T]> {
        let place = self.take(size_of::<T>().checked_mul(count)?, align_of::<T>())?.cast::<T>();
        let mut written = 0;
        for item in items.take(count) {
            // SAFETY: the place fits `count` of them, and is ours alone.
            unsafe { place.add(written).write(item) };
            written += 1;
        }
        // SAFETY: so many are written, and they are never freed.
        Some(unsafe { core::slice::from_raw_parts(place.as_ptr(), written) })
    }

    /// The successor of a table that is full: four times as long, empty, and within `lengths`.
    pub fn larger<T: Zeroed>(table: &[T], lengths: RangeInclusive<usize>) -> Option<&'static mut [T]> {
        /// From this many bytes on it is worth huge pages.
        const LARGE: usize = 128 << 10;
        let count = Some((4 * table.len()).max(*lengths.start())).filter(|count| lengths.contains(count))?;
        if count * size_of::<T>() >= LARGE { &DENSE } else { &SPARSE }.slice(count)
    }

    /// What `slot` points to, after filling it with a zeroed `T` if it was empty.
    #[inline(always)]
    pub fn get_or_zeroed<T: Zeroed + Sync>(&self, slot: &Slot<T>) -> Option<&'static T> {
        slot.get().or_else(|| self.fill(slot))
    }

    #[cold]
    #[inline(never)]
    fn fill<T: Zeroed + Sync>(&self, slot: &Slot<T>) -> Option<&'static T> {
        Some(slot.set(self.zeroed()?))
    }
}

/// Under a limit on address space, recording has to stop before the program is refused memory.
#[inline(never)]
fn would_crowd_out_program(length: usize) -> bool {
    const MOST_LEFT_FREE: u64 = 64 << 20;
    let Ok(limit) = task::limit(libc::RLIMIT_AS) else { return true };
    limit != libc::RLIM_INFINITY
        && with_room(procfs::address_space)
            .is_some_and(|used| used + length as u64 + (limit / 4).min(MOST_LEFT_FREE) > limit)
}

impl Chunk {
    fn take(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let end = |used: usize| Some(used.next_multiple_of(align) + size).filter(|&end| end <= self.length);
        let used = self.used.fetch_update(Relaxed, Relaxed, end).ok()?;
        NonNull::new((core::ptr::from_ref(self) as usize + used.next_multiple_of(align)) as *mut u8)
    }
}

/// The mappings of all arenas.
pub fn ranges() -> impl Iterator<Item = Range<usize>> {
    // SAFETY: a published chunk is never unmapped.
    let follow = |link: &AtomicPtr<Chunk>| unsafe { link.load(Acquire).as_ref() };
    core::iter::successors(follow(&CHUNKS), move |chunk| follow(&chunk.older)).map(|chunk| {
        let start = core::ptr::from_ref(chunk) as usize;
        start..start + chunk.length
    })
}

impl crate::sys::sandbox::Storage for Arena {
    fn keep<T>(&self, value: T) -> Option<&'static T> {
        self.put(value).map(|kept| &*kept)
    }
}
