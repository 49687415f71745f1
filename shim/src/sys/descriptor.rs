//! Tags on the program's descriptors, by which one is known again under any number.
//!
//! A tag is the signal that `F_SETSIG` chooses for `O_ASYNC`. Copies of a descriptor share it, a new
//! one has none, and it has no effect on a file that sends no such signal.

use super::call;
use super::file::File;
use super::text::number;

/// Tags go from 1 to this.
pub const LAST_TAG: u8 = 64;
const F_SETSIG: usize = 10;
const F_GETSIG: usize = 11;

pub fn set_tag(descriptor: u32, tag: u8) -> Option<()> {
    // SAFETY: takes no pointer.
    unsafe { call(libc::SYS_fcntl, [descriptor as usize, F_SETSIG, tag.into()]) }.ok().map(drop)
}

/// `None` if it has none, or is closed.
pub fn tag_of(descriptor: u32) -> Option<u8> {
    // SAFETY: takes no pointer.
    let tag = unsafe { call(libc::SYS_fcntl, [descriptor as usize, F_GETSIG]) }.ok()?;
    u8::try_from(tag).ok().filter(|&tag| tag != 0)
}

/// Visits the open descriptors that have a tag.
pub fn each_tagged(mut visit: impl FnMut(u32, u8)) -> Option<()> {
    let folder = File::open(c"/proc/thread-self/fd", libc::O_RDONLY | libc::O_DIRECTORY).ok()?;
    let look_at = |name: &[u8]| {
        if let Some(descriptor) = number(name, 10).map(|number| number as u32)
            && let Some(tag) = tag_of(descriptor)
        {
            visit(descriptor, tag);
        }
    };
    folder.each_entry(look_at).ok()
}
