//! Adds what the launcher saw to the trace of an image that has ended.

use std::fs::OpenOptions;
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{Ordering::Release, fence};

use gpuleak_format::{Envelope, Header, Tag};
use zerocopy::IntoBytes;

use crate::read::read_header;

pub fn append(path: &Path, tag: Tag, payload: &[u8]) -> io::Result<()> {
    let Ok(Header { end, .. }) = read_header(path) else { return Ok(()) };
    let record = [Envelope::of(tag, payload).to_word().as_bytes(), payload].concat();
    let file = OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
    file.write_all_at(&record, end)?;
    // Pairs with a reader's fence after the header.
    fence(Release);
    file.write_all_at((end + record.len() as u64).as_bytes(), offset_of!(Header, end) as u64)
}
