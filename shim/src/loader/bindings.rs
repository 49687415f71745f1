//! What the loader bound a library's imports to, and how to change that.

use super::exports::Exports;
use super::{Library, is_shim};
use crate::arch::{page_size, peek};
use crate::sys::try_lock::TryLock;
use crate::sys::{memory, task};
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Gives a library back its variables that are named like the shim's functions.
///
/// Code that loads CUDA by hand often keeps `cuMemAlloc_v2` in a global of that very name. The
/// loader binds that to the shim's function, and storing to it would crash.
pub fn release_variables(library: &Library) -> Option<()> {
    let exports = Exports::of(library)?;
    // SAFETY: a relocation's slot is in the library's data.
    let captured = exports.slots().filter(|&(slot, _)| is_shim(unsafe { peek(slot) }));
    for (slot, variable) in captured.filter_map(|(slot, symbol)| Some((slot, exports.own_variable(symbol)?)))
    {
        overwrite(library, slot, variable)?;
    }
    Some(())
}

/// Changes an aligned word in a library's data, which the loader may have made read-only.
pub fn overwrite(library: &Library, place: usize, value: usize) -> Option<()> {
    // Two threads must not protect a page under each other's hands.
    static TURN: TryLock<()> = TryLock::new(());
    (place.is_multiple_of(8) && library.writable_segments().any(|data| data.contains(&place)))
        .then_some(())?;
    // SAFETY: the word is aligned and in the library's data, and other threads read it whole.
    let word = unsafe { AtomicUsize::from_ptr(place as *mut usize) };
    if word.load(SeqCst) == value {
        return Some(());
    }
    // The loader protects only whole pages.
    let page = place / page_size() * page_size();
    let is_sealed = |sealed: Range<usize>| {
        (sealed.start / page_size() * page_size()..sealed.end / page_size() * page_size()).contains(&page)
    };
    if !library.segments(libc::PT_GNU_RELRO).any(is_sealed) {
        word.store(value, SeqCst);
        return Some(());
    }
    let _turn = task::retry_for(100_000_000, || TURN.try_lock())?;
    // SAFETY: the page is read-only data, and ends as that.
    unsafe {
        memory::protect(page, libc::PROT_READ | libc::PROT_WRITE).ok()?;
        word.store(value, SeqCst);
        memory::protect(page, libc::PROT_READ).ok()
    }
}

/// Whether a library calls one of `functions` with no hook in between, as `RTLD_DEEPBIND` makes it.
pub fn binds_directly(library: &Library, functions: [usize; 2]) -> bool {
    let calls_one = |exports: Exports| {
        // SAFETY: a relocation's slot is in the library's data.
        exports.slots().any(|(slot, _)| functions.contains(&unsafe { peek(slot) }))
    };
    !library.range().contains(&functions[0]) && Exports::of(library).is_some_and(calls_one)
}
