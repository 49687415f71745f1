//! Space in the file. It grows by segments, each with a mapping of its own, so that it takes no
//! more address space than it uses, and nothing ever moves.

use crate::store::map::{Key, Map};
use crate::sys::file::File;
use crate::sys::{Errno, memory};
use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};
use gpuleak_format::HEADER_BYTES;

const FIRST: usize = 64 << 10;
const LARGEST: usize = 4 << 20;
const CLOSED: usize = usize::MAX;

pub struct Segments {
    path: &'static CStr,
    inode: u64,
    /// The offset of the next record.
    cursor: AtomicUsize,
    /// The header's `end`. It follows the cursor, once the file is that long.
    end: &'static AtomicU64,
    /// The address of each segment, by its offset.
    mapped: Map<usize>,
}

/// The offset and length of the segment that holds `offset`. Each is as long as all before it.
fn segment_of(offset: usize) -> (usize, usize) {
    let length = (1 << offset.max(1).ilog2()).clamp(FIRST, LARGEST);
    (offset / length * length, length)
}

fn map_segment(file: &File, offset: usize, length: usize) -> Result<usize, Errno> {
    match file.reserve(offset, length) {
        Err(Errno(libc::EOPNOTSUPP | libc::ENOSYS)) => file.append_zeros_to(offset + length)?,
        other => other?,
    }
    memory::map_file(file, offset, length)
}

impl Segments {
    /// Takes over a new, empty file, and returns the address of its start too.
    pub fn new(file: &File, path: &'static CStr) -> Result<(Self, NonNull<u8>), Errno> {
        let no_memory = Errno(libc::ENOMEM);
        let address = map_segment(file, 0, FIRST)?;
        let mapped = Map::new(6).ok_or(no_memory)?;
        mapped.add(Key::of([0]), address).ok_or(no_memory)?;
        // SAFETY: the header's field is aligned, and lies in a mapping that stays.
        let end = unsafe {
            AtomicU64::from_ptr((address + core::mem::offset_of!(gpuleak_format::Header, end)) as _)
        };
        let segments = Segments {
            path,
            inode: file.status()?.st_ino,
            cursor: AtomicUsize::new(HEADER_BYTES),
            end,
            mapped,
        };
        Ok((segments, NonNull::new(address as *mut u8).ok_or(no_memory)?))
    }

    pub fn path(&self) -> &CStr {
        self.path
    }

    fn reopen(&self) -> Result<File, Errno> {
        let file = File::open(self.path, libc::O_RDWR | libc::O_NOFOLLOW | libc::O_NONBLOCK)?;
        if file.status()?.st_ino == self.inode { Ok(file) } else { Err(Errno(libc::ESTALE)) }
    }

    /// `length` zeroed bytes within one segment, or `None` once the file is closed.
    pub fn reserve(&self, length: usize) -> Result<Option<NonNull<u8>>, Errno> {
        let place = |cursor: usize| {
            let (start, size) = segment_of(cursor);
            if cursor + length > start + size { start + size } else { cursor }
        };
        let advance = |cursor| (cursor != CLOSED).then(|| place(cursor) + length);
        let Ok(offset) = self.cursor.fetch_update(SeqCst, SeqCst, advance).map(place) else {
            return Ok(None);
        };
        let (start, size) = segment_of(offset);
        let address = match self.mapped.get(Key::of([start as u64])) {
            Some(&address) => address,
            None => self.grow(start, size)?,
        };
        self.end.fetch_max((offset + length) as u64, Release);
        Ok(NonNull::new((address + offset - start) as *mut u8))
    }

    #[cold]
    fn grow(&self, start: usize, size: usize) -> Result<usize, Errno> {
        let ours = map_segment(&self.reopen()?, start, size)?;
        let address = *self.mapped.add(Key::of([start as u64]), ours).ok_or(Errno(libc::ENOMEM))?;
        if address != ours {
            // SAFETY: another thread's mapping of the segment won, so nothing refers to this one.
            unsafe { memory::unmap(ours, size) };
        }
        Ok(address)
    }

    pub fn is_closed(&self) -> bool {
        self.cursor.load(SeqCst) == CLOSED
    }

    /// Later records go to the second segment, which lengthens the file again.
    pub fn trim(&self) {
        let end = self.cursor.load(SeqCst);
        if end < FIRST
            && let Ok(file) = self.reopen()
        {
            self.cursor.store(FIRST, SeqCst);
            let _ = file.truncate(end);
        }
    }

    pub fn close(&self) {
        let end = self.cursor.swap(CLOSED, SeqCst);
        // A file that is left longer is still whole.
        if let Ok(file) = self.reopen()
            && file.status().is_ok_and(|status| end < status.st_size as usize)
        {
            let _ = file.truncate(end);
        }
    }
}
