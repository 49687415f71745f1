//! Plug-ins that bring their own `operator new`.
//!
//! In a host without a C++ runtime, such as Python, the shim's operators are the only global ones,
//! so the loader would bind a plug-in to them in place of its own. When such a plug-in has been
//! mapped, and before it is bound, the shim withdraws its operators. From then on the loader binds
//! as it does without the shim, and C++ blocks are traced where they reach `malloc`.
//!
//! The loader tells nobody of that moment, but it allocates: first the library's entry in its list,
//! and after mapping it, the list of its dependencies.

use super::operators::NAMES;
use crate::arch::{Call, page_size};
use crate::loader::exports::Exports;
use crate::loader::real::Real;
use crate::loader::{self, Library, allocator, list};
use crate::process::image;
use crate::record::HostApi;
use crate::sys::memory::protect;
use gpuleak_format::NoteKind;

#[cold]
#[inline(never)]
pub fn loader_allocated(real: &Real, call: &Call, api: HostApi, block: usize) {
    if real.allocator.global_operators || allocator::operators_are_withdrawn() {
        return;
    }
    let entry = list::entry_being_loaded();
    if entry.get() != 0
        && let Some(library) = list::listed(!entry.get())
    {
        entry.set(0);
        if allocator::replaces_operators(&library) {
            withdraw(&library);
        }
    }
    // The loader's other requests to `calloc` are for arrays.
    if api == HostApi::Calloc && call.arg(1) == 1 && block != 0 {
        entry.set(!block);
    }
}

/// The loader passes over a local symbol. This runs under its lock.
fn withdraw(plugin: &Library) -> Option<()> {
    const LOCAL_FUNCTION: u8 = 2;
    let shim = Library::holding(loader::shim_range().start)?;
    let exports = Exports::of(&shim)?;
    allocator::note_operators_withdrawn();
    if let Some(image) = image::current() {
        image.trace.note(NoteKind::OwnOperatorNew, crate::sys::text::file_name(plugin.name()));
    }
    for name in NAMES {
        let info = exports.info_of(name)?;
        let code = if shim.range_of(libc::PF_X).contains(&info) { libc::PROT_EXEC } else { 0 };
        let (page, rights) = (info / page_size() * page_size(), libc::PROT_READ | code);
        // SAFETY: the page is the shim's and keeps its rights throughout. A lookup by another thread
        // sees the byte's old or new value.
        unsafe {
            protect(page, rights | libc::PROT_WRITE).ok()?;
            (info as *mut u8).write_volatile(LOCAL_FUNCTION);
            protect(page, rights).ok()?;
        }
    }
    Some(())
}
