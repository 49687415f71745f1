//! Mappings.

use super::file::File;
use super::{Errno, call};
use crate::arch::page_size;
use core::ops::Range;
use zerocopy::IntoBytes;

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
    unsafe { call(libc::SYS_mprotect, [page, page_size(), rights as usize]) }.map(drop)
}

/// Holds whether or not the system gives huge pages unasked.
pub fn set_huge_pages(address: usize, length: usize, wanted: bool) {
    let advice = if wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: this advice changes no contents.
    let _ = unsafe { call(libc::SYS_madvise, [address, length, advice as usize]) };
}

/// Has the kernel zero the range in a forked child, however that was forked.
///
/// # Safety
/// Zeros are a valid value of what is in the range.
pub unsafe fn wipe_on_fork(address: usize, length: usize) {
    // SAFETY: the caller vouches for the range.
    let _ = unsafe { call(libc::SYS_madvise, [address, length, libc::MADV_WIPEONFORK as usize]) };
}

/// How much of these mappings is in memory.
pub fn resident_bytes(ranges: impl Iterator<Item = Range<usize>>) -> Option<usize> {
    const BATCH: usize = 512;
    let batches = ranges.flat_map(|range| {
        range
            .clone()
            .step_by(BATCH * page_size())
            .map(move |start| (start, ((range.end - start) / page_size()).min(BATCH)))
    });
    // `mincore` works where the page map can't be read, but systemd's filter for services kills for it.
    if super::procfs::has_seccomp_filter() {
        let map = File::open(c"/proc/thread-self/pagemap", libc::O_RDONLY).ok()?;
        return batches
            .map(|(start, count)| {
                let mut pages = [0u64; BATCH];
                map.read_at(pages.get_mut(..count)?.as_mut_bytes(), start / page_size() * 8).ok()?;
                Some(page_size() * pages.iter().filter(|&&page| page >> 63 != 0).count())
            })
            .sum();
    }
    batches
        .map(|(start, count)| {
            let mut pages = [0u8; BATCH];
            // SAFETY: the kernel writes a byte for each of at most `BATCH` pages.
            unsafe { call(libc::SYS_mincore, [start, count * page_size(), pages.as_mut_ptr() as usize]) }
                .ok()?;
            Some(page_size() * pages.iter().filter(|&&page| page & 1 != 0).count())
        })
        .sum()
}

/// Copies memory that may go away meanwhile.
pub fn copy(from: usize, to: &mut [usize]) -> Result<(), Errno> {
    let [to, from] = [to.as_mut_ptr() as usize, from].map(|start| [start, size_of_val(to)]);
    let arguments = [super::task::pid() as usize, to.as_ptr() as usize, 1, from.as_ptr() as usize, 1, 0];
    // SAFETY: the kernel writes only inside `to`, and checks what it reads.
    let copied = unsafe { call(libc::SYS_process_vm_readv, arguments) }?;
    if copied == to[1] { Ok(()) } else { Err(Errno(libc::EFAULT)) }
}

fn probe(address: usize) -> Result<usize, Errno> {
    // SAFETY: the kernel reads the set first, and then refuses the invalid first argument.
    unsafe { call(libc::SYS_rt_sigprocmask, [usize::MAX, address, 0, 8]) }
}

/// Whether the word at `address` is known to be readable.
pub fn readable(address: usize) -> bool {
    address != 0
        && !matches!(probe(address), Err(Errno(libc::EFAULT | libc::EPERM) | super::sandbox::FORBIDDEN))
}

/// Whether it is known not to be. A filter may forbid asking.
pub fn unreadable(address: usize) -> bool {
    address == 0 || probe(address) == Err(Errno(libc::EFAULT))
}
