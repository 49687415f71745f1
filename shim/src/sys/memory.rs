//! Mappings.

use super::file::File;
use super::{Errno, call};

const READ_WRITE: usize = (libc::PROT_READ | libc::PROT_WRITE) as usize;

/// Zeroed memory, which costs nothing until it is touched.
pub fn map(length: usize) -> Result<usize, Errno> {
    let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE) as usize;
    // SAFETY: the kernel picks the address, so nothing is replaced.
    unsafe { call(libc::SYS_mmap, [0, length, READ_WRITE, flags, usize::MAX]) }
}

pub fn map_file(file: &File, offset: usize, length: usize) -> Result<usize, Errno> {
    // SAFETY: the kernel picks the address, so nothing is replaced.
    unsafe {
        call(libc::SYS_mmap, [0, length, READ_WRITE, libc::MAP_SHARED as usize, file.descriptor(), offset])
    }
}

/// # Safety
/// The range is a mapping of the shim's that nothing refers to.
pub unsafe fn unmap(address: usize, length: usize) {
    // SAFETY: the caller vouches for the range.
    let _ = unsafe { call(libc::SYS_munmap, [address, length]) };
}

/// Lengthens a mapping, and returns where it is now.
///
/// # Safety
/// The range is a mapping of the shim's, and nothing else refers to it.
pub unsafe fn remap(address: usize, length: usize, new_length: usize) -> Result<usize, Errno> {
    // SAFETY: the caller vouches for the range.
    unsafe { call(libc::SYS_mremap, [address, length, new_length, libc::MREMAP_MAYMOVE as usize]) }
}

/// # Safety
/// Nothing relies on the page having other rights.
pub unsafe fn protect(page: usize, rights: i32) -> Result<(), Errno> {
    // SAFETY: the caller vouches for the page.
    unsafe { call(libc::SYS_mprotect, [page, crate::arch::PAGE, rights as usize]) }.map(drop)
}

pub fn prefer_huge_pages(address: usize, length: usize) {
    // SAFETY: this advice changes no contents.
    let _ = unsafe { call(libc::SYS_madvise, [address, length, libc::MADV_HUGEPAGE as usize]) };
}

/// Has the kernel zero the range in a forked child, however that was forked.
///
/// # Safety
/// Zeros are a valid value of what is in the range.
pub unsafe fn wipe_on_fork(address: usize, length: usize) {
    // SAFETY: the caller vouches for the range.
    let _ = unsafe { call(libc::SYS_madvise, [address, length, libc::MADV_WIPEONFORK as usize]) };
}

/// How much of a mapping is in memory.
pub fn resident_bytes(range: core::ops::Range<usize>) -> usize {
    const PAGE: usize = crate::arch::PAGE;
    const BATCH: usize = 512;
    let count = |start: usize| {
        let mut pages = [0u8; BATCH];
        // SAFETY: the kernel writes a byte for each of at most `BATCH` pages.
        let _ = unsafe {
            call(
                libc::SYS_mincore,
                [start, (range.end - start).min(BATCH * PAGE), pages.as_mut_ptr() as usize],
            )
        };
        pages.iter().filter(|&&page| page & 1 != 0).count()
    };
    PAGE * range.clone().step_by(BATCH * PAGE).map(count).sum::<usize>()
}

/// Whether the word at `address` can be read.
pub fn readable(address: usize) -> bool {
    // SAFETY: the kernel reads the set first, and then refuses the invalid first argument.
    address != 0
        && unsafe { call(libc::SYS_rt_sigprocmask, [usize::MAX, address, 0, 8]) } != Err(Errno(libc::EFAULT))
}
