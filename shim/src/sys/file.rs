//! Files. The shim keeps none open, since programs close descriptors that aren't theirs.

use super::sandbox::Span;
use super::{Errno, call};
use core::ffi::CStr;
use core::ops::Range;

const PAGE_IS_PRESENT: usize = 1 << 3;
const PAGE_IS_SWAPPED: usize = 1 << 4;
const PAGE_IS_GUARD: usize = 1 << 8;

const HERE: usize = libc::AT_FDCWD as usize;

/// The span keeps its closing allowed.
pub struct File(usize, Span);

impl File {
    pub fn open(path: &CStr, flags: i32) -> Result<File, Errno> {
        let flags = (flags | libc::O_CLOEXEC) as usize;
        let open = || {
            let span = Span::with(&[(libc::SYS_close, [8, 0, 0, 0, 0, 0])])?;
            // SAFETY: the path is a C string.
            let number =
                unsafe { span.call(libc::SYS_openat, [HERE, path.as_ptr() as usize, flags, 0o600]) }?;
            Ok(File(number, span))
        };
        match open() {
            // A program that leaks memory often leaks descriptors too.
            Err(Errno(libc::EMFILE)) => super::task::with_more_descriptors(open),
            result => result,
        }
    }

    /// For a process that is about to end: closes some of its descriptors, if it has none left.
    pub fn make_room() {
        const NEEDED: usize = 3;
        let probes: [_; NEEDED] = core::array::from_fn(|_| File::open(c"/", libc::O_PATH));
        if probes.iter().any(|probe| matches!(probe, Err(Errno(libc::EMFILE)))) {
            drop(probes);
            (3..super::task::limit(libc::RLIMIT_NOFILE).unwrap_or(0) as usize)
                .rev()
                .take(NEEDED)
                .for_each(|number| drop(File(number, Span::begin())));
        }
    }

    pub fn descriptor(&self) -> usize {
        self.0
    }

    pub fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        // SAFETY: the kernel writes inside `buffer`.
        unsafe { call(libc::SYS_read, [self.0, buffer.as_mut_ptr() as usize, buffer.len()]) }
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: usize) -> Result<usize, Errno> {
        // SAFETY: the kernel writes inside `buffer`.
        unsafe { call(libc::SYS_pread64, [self.0, buffer.as_mut_ptr() as usize, buffer.len(), offset]) }
    }

    /// For a page map: the first address in `range` whose page is present or swapped, or else the
    /// range's end. `None` before Linux 6.7.
    pub fn first_used_page(&self, range: Range<usize>) -> Option<usize> {
        Some(self.first_pages(range, PAGE_IS_PRESENT | PAGE_IS_SWAPPED, 1)?.start)
    }

    /// For a page map: the first run of pages in `range` that may be `MADV_GUARD_INSTALL`'s. Linux
    /// 6.13 and 6.14 don't tell them from swapped ones.
    pub fn first_possible_guard(&self, range: Range<usize>) -> Option<Range<usize>> {
        let found = [PAGE_IS_GUARD, PAGE_IS_SWAPPED]
            .into_iter()
            .find_map(|category| self.first_pages(range.clone(), category, 0));
        found.filter(|pages| !pages.is_empty())
    }

    /// The first run of pages in any of these categories, cut to `most` pages unless that is 0. If
    /// there is none, it is empty and at the range's end.
    fn first_pages(&self, range: Range<usize>, any_of: usize, most: usize) -> Option<Range<usize>> {
        const PAGEMAP_SCAN: usize = 0xc060_6610;
        let mut found = [range.end, range.end, 0];
        // `struct pm_scan_arg`, asking for one region.
        let place = found.as_mut_ptr() as usize;
        let mut request = [96, 0, range.start, range.end, 0, place, 1, most, 0, 0, any_of, any_of];
        // SAFETY: the kernel reads and writes `request`, and writes at most one region to `found`.
        unsafe { call(libc::SYS_ioctl, [self.0, PAGEMAP_SCAN, request.as_mut_ptr() as usize]) }.ok()?;
        Some(found[0]..found[1])
    }

    /// Makes sure that the disk has blocks for the range, so that a store into a mapping of it
    /// can't raise `SIGBUS`. It never shortens the file, nor changes what is in it.
    pub fn reserve(&self, offset: usize, length: usize) -> Result<(), Errno> {
        may_be_as_long_as(offset + length)?;
        // SAFETY: takes no pointer.
        unsafe { call(libc::SYS_fallocate, [self.0, 0, offset, length]) }.map(drop)
    }

    /// Lengthens the file by writing zeros, for file systems that can't [`File::reserve`].
    /// Appending overwrites nothing, whatever other threads do meanwhile.
    pub fn append_zeros_to(&self, length: usize) -> Result<(), Errno> {
        static ZEROS: [u8; 16384] = [0; 16384];
        may_be_as_long_as(length)?;
        // SAFETY: takes no pointer.
        unsafe { call(libc::SYS_fcntl, [self.0, libc::F_SETFL as usize, libc::O_APPEND as usize]) }?;
        while let Some(missing @ 1..) = length.checked_sub(self.status()?.st_size as usize) {
            // SAFETY: the kernel reads inside `ZEROS`.
            unsafe { call(libc::SYS_write, [self.0, ZEROS.as_ptr() as usize, missing.min(ZEROS.len())]) }?;
        }
        Ok(())
    }

    pub fn truncate(&self, length: usize) -> Result<(), Errno> {
        // SAFETY: takes no pointer.
        unsafe { call(libc::SYS_ftruncate, [self.0, length]) }.map(drop)
    }

    pub fn status(&self) -> Result<libc::stat, Errno> {
        status_at(self.0, c"", libc::AT_EMPTY_PATH)
    }

    /// The names in this folder.
    pub fn each_entry(&self, mut visit: impl FnMut(&[u8])) -> Result<(), Errno> {
        const LENGTH_AT: usize = core::mem::offset_of!(libc::dirent64, d_reclen);
        const NAME_AT: usize = core::mem::offset_of!(libc::dirent64, d_name);
        let mut buffer = [0u8; 1024];
        loop {
            // SAFETY: the kernel writes inside `buffer`.
            let count =
                unsafe { call(libc::SYS_getdents64, [self.0, buffer.as_mut_ptr() as usize, buffer.len()]) }?;
            if count == 0 {
                return Ok(());
            }
            let mut rest = buffer.get(..count).unwrap_or_default();
            while let Some(&[low, high]) = rest.get(LENGTH_AT..LENGTH_AT + 2) {
                let name = CStr::from_bytes_until_nul(rest.get(NAME_AT..).unwrap_or_default());
                visit(name.unwrap_or_default().to_bytes());
                rest = rest.get(usize::from(u16::from_le_bytes([low, high]).max(1))..).unwrap_or_default();
            }
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { self.1.call(libc::SYS_close, [self.0]) };
    }
}

/// Past the limit the kernel would send the program `SIGXFSZ`.
fn may_be_as_long_as(length: usize) -> Result<(), Errno> {
    if length as u64 > super::task::limit(libc::RLIMIT_FSIZE)? { Err(Errno(libc::EFBIG)) } else { Ok(()) }
}

pub fn status(path: &CStr) -> Result<libc::stat, Errno> {
    status_at(HERE, path, 0)
}

/// Of a link itself, and not of what it leads to.
pub fn link_status(path: &CStr) -> Result<libc::stat, Errno> {
    status_at(HERE, path, libc::AT_SYMLINK_NOFOLLOW)
}

fn status_at(folder: usize, path: &CStr, flags: i32) -> Result<libc::stat, Errno> {
    let mut status = core::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the path is a C string, and the kernel fills `status` when it succeeds.
    unsafe {
        call(
            libc::SYS_newfstatat,
            [folder, path.as_ptr() as usize, status.as_mut_ptr() as usize, flags as usize],
        )?;
        Ok(status.assume_init())
    }
}

/// Whether the file is known to be missing, or to refuse the real user this access.
pub fn is_denied(path: &CStr, access: i32) -> bool {
    // SAFETY: the path is a C string.
    let answer = unsafe { call(libc::SYS_faccessat, [HERE, path.as_ptr() as usize, access as usize]) };
    matches!(answer, Err(Errno(libc::EACCES | libc::ENOENT | libc::ENOTDIR | libc::EROFS)))
}

pub fn has_capabilities(path: &CStr) -> bool {
    // SAFETY: both are C strings, and without a buffer the kernel only measures the value.
    unsafe { call(libc::SYS_getxattr, [path.as_ptr() as usize, c"security.capability".as_ptr() as usize]) }
        .is_ok()
}

pub fn read_link<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let args = [HERE, path.as_ptr() as usize, buffer.as_mut_ptr() as usize, buffer.len()];
    // SAFETY: the path is a C string, and the kernel writes inside `buffer`.
    buffer.get(..unsafe { call(libc::SYS_readlinkat, args) }.ok()?)
}

pub fn make_folder(path: &CStr) -> Result<(), Errno> {
    // SAFETY: the path is a C string.
    unsafe { call(libc::SYS_mkdirat, [HERE, path.as_ptr() as usize, 0o777]) }.map(drop)
}

pub fn rename(from: &CStr, to: &CStr) -> Result<(), Errno> {
    // SAFETY: the paths are C strings.
    unsafe { call(libc::SYS_renameat, [HERE, from.as_ptr() as usize, HERE, to.as_ptr() as usize]) }.map(drop)
}

pub fn remove(path: &CStr) -> Result<(), Errno> {
    // SAFETY: the path is a C string.
    unsafe { call(libc::SYS_unlinkat, [HERE, path.as_ptr() as usize]) }.map(drop)
}

pub fn working_folder(buffer: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: the kernel writes inside `buffer`.
    let count = unsafe { call(libc::SYS_getcwd, [buffer.as_mut_ptr() as usize, buffer.len()]) }.ok()?;
    buffer.get(..count.checked_sub(1)?)
}

/// Which file the program's stderr is.
pub fn stderr_identity() -> Option<(u64, u64)> {
    status_at(2, c"", libc::AT_EMPTY_PATH).ok().map(|status| (status.st_dev, status.st_ino))
}

/// Whether a short write to stderr would return at once.
pub fn stderr_has_room() -> bool {
    let (mut watched, no_wait) = (libc::pollfd { fd: 2, events: libc::POLLOUT, revents: 0 }, [0u64; 2]);
    // SAFETY: the kernel writes inside `watched`, and reads the time, of which none is left to write back.
    unsafe { call(libc::SYS_ppoll, [&raw mut watched as usize, 1, no_wait.as_ptr() as usize]) == Ok(1) }
}

/// Writes to stderr without raising `SIGPIPE` or `SIGXFSZ` in the program.
pub fn write_stderr(text: &[u8]) {
    super::signal::discarding(&[libc::SIGPIPE, libc::SIGXFSZ], || {
        // SAFETY: the kernel reads inside `text`.
        let _ = unsafe { call(libc::SYS_write, [2, text.as_ptr() as usize, text.len()]) };
    });
}

/// The position of a descriptor of the program's, if that is a plain file that is open only for reading.
pub fn read_so_far(descriptor: usize) -> Option<u64> {
    // SAFETY: neither call takes a pointer, or changes anything.
    unsafe {
        let flags = call(libc::SYS_fcntl, [descriptor, libc::F_GETFL as usize]).ok()?;
        (flags as i32 & libc::O_ACCMODE == libc::O_RDONLY).then_some(())?;
        is_regular(&status_at(descriptor, c"", libc::AT_EMPTY_PATH).ok()?).then_some(())?;
        Some(call(libc::SYS_lseek, [descriptor, 0, libc::SEEK_CUR as usize]).ok()? as u64)
    }
}

pub fn is_regular(status: &libc::stat) -> bool {
    status.st_mode & libc::S_IFMT == libc::S_IFREG
}
