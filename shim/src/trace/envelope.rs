//! Writes a record so that a reader, or a kill, finds it pending or whole.

use crate::sys::text::fill;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::*, fence};
use gpuleak_format::{Envelope, Tag};

/// Returns the payload, which has `length` bytes and starts with `parts`.
///
/// # Safety
/// The `8 + length` bytes at `place` are the caller's alone, aligned, zeroed and mapped for good.
pub unsafe fn publish(place: NonNull<u8>, tag: Tag, length: usize, parts: &[&[u8]]) -> NonNull<u8> {
    // SAFETY: the caller vouches for the space.
    let (envelope, payload) = unsafe {
        (
            AtomicU64::from_ptr(place.as_ptr().cast()),
            core::slice::from_raw_parts_mut(place.as_ptr().add(8), length),
        )
    };
    envelope.store(Envelope::of(Tag::Pending, payload).to_word(), Relaxed);
    // A reader that has met a part of the payload finds an envelope before it on its next try.
    fence(Release);
    parts.iter().fold(0, |at, part| at + fill(payload.get_mut(at..).unwrap_or_default(), part));
    envelope.store(Envelope::of(tag, payload).to_word(), Release);
    NonNull::from(payload).cast()
}
