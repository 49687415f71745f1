//! Tells glibc's `malloc` what to do with large blocks. Its own guess follows the largest block that was
//! freed so far, after which each growing table leaves a hole of its old size.

use libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, c_int};

/// For work that is done once: they go back to the system when they are freed, and grow without a copy.
pub fn return_large_blocks() {
    set_thresholds(512 << 10, 1 << 20);
}

/// For work that is repeated: they are used again, since fresh pages cost as much as filling them.
pub fn reuse_large_blocks() {
    set_thresholds(32 << 20, 64 << 20);
}

/// Gives the pages of all free blocks back.
pub fn trim() {
    // SAFETY: it takes no pointer, and takes the allocator's locks itself.
    unsafe { libc::malloc_trim(0) };
}

fn set_thresholds(mapped_from: c_int, trimmed_from: c_int) {
    for (parameter, bytes) in [(M_MMAP_THRESHOLD, mapped_from), (M_TRIM_THRESHOLD, trimmed_from)] {
        // SAFETY: it takes no pointer, and a thread that allocates meanwhile is right with either value.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}
