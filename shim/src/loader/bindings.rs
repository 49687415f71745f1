//! What the loader bound a library's imports to, where the shim's exports have gone wrong.

use super::exports::Exports;
use super::{Library, is_shim};
use crate::arch::{PAGE, peek};
use crate::sys::memory;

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
        // The loader makes only whole pages read-only.
        let sealed = library
            .segments(libc::PT_GNU_RELRO)
            .any(|sealed| (sealed.start..sealed.end / PAGE * PAGE).contains(&slot));
        // SAFETY: the slot is the library's, and its page ends up as it was.
        unsafe {
            memory::protect(slot / PAGE * PAGE, libc::PROT_READ | libc::PROT_WRITE).ok()?;
            (slot as *mut usize).write_volatile(variable);
            if sealed {
                memory::protect(slot / PAGE * PAGE, libc::PROT_READ).ok()?;
            }
        }
    }
    Some(())
}

/// Whether a library calls one of `functions` with no hook in between, as `RTLD_DEEPBIND` makes it.
pub fn binds_directly(library: &Library, functions: [usize; 2]) -> bool {
    let calls_one = |exports: Exports| {
        // SAFETY: a relocation's slot is in the library's data.
        exports.slots().any(|(slot, _)| functions.contains(&unsafe { peek(slot) }))
    };
    !library.range().contains(&functions[0]) && Exports::of(library).is_some_and(calls_one)
}
