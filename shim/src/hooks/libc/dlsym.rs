//! `dlsym`, through which most programs reach the driver.
//!
//! Its answer depends on who calls it, so for every name that isn't the shim's it is jumped to.

use crate::arch::{Call, Outcome};
use crate::hooks::cuda::entry;
use crate::hooks::export;
use crate::loader::{self, Library};
use core::ffi::CStr;

export! { dlsym => on_dlsym; }

const DEFAULT: usize = 0;
const NEXT: usize = usize::MAX;

/// A handle to libc gives its own functions, as in Python's `CDLL("libc.so.6").free`.
const HEAP: [&CStr; 7] =
    [c"malloc", c"calloc", c"realloc", c"free", c"posix_memalign", c"aligned_alloc", c"memalign"];

extern "C" fn on_dlsym(call: &Call) -> Outcome {
    let (handle, caller) = (call.arg(0), call.entry.return_address);
    let Some(real) = crate::loader::real::get() else { return Outcome::give(0) };
    let pass_on = Outcome::jump(real.dlsym as usize);
    if call.arg(1) == 0 {
        return pass_on;
    }
    // SAFETY: `dlsym` takes a C string.
    let name = unsafe { CStr::from_ptr(call.arg(1) as _) };
    // SAFETY: the handle is the program's, or one of the special two.
    let look_up = |handle| unsafe { loader::symbol_or_error(handle, name) };

    if !matches!(handle, DEFAULT | NEXT) && HEAP.contains(&name) {
        let (hook, next) = (loader::first(name).filter(|&first| loader::is_shim(first)), loader::next(name));
        let found = look_up(handle);
        return Outcome::give(hook.filter(|_| found == next).or(found).unwrap_or(0));
    }
    // A library that asks for the next definition stands behind the shim, and must not come back to it.
    if !entry::is_hooked(name.to_bytes())
        || (handle == NEXT && Library::holding(caller).is_none_or(|library| !library.name().is_empty()))
    {
        return pass_on;
    }
    let found = match look_up(handle) {
        // Without the shim's export the search would have gone on, or have failed with an error.
        Some(found) if loader::is_shim(found) => {
            let local = || Library::holding(caller).filter(|_| handle == DEFAULT)?.symbol(name);
            loader::next(name).or_else(local).or_else(|| look_up(NEXT))
        }
        None if handle == NEXT => look_up(NEXT),
        found => found,
    };
    Outcome::give(found.map_or(0, |function| entry::wrap(name.to_bytes(), function)))
}
