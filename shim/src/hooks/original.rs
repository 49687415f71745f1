//! The function that a call was meant for, where its library may have been loaded at any time and
//! may be visible to the caller alone.

use crate::arch::{Call, Outcome};
use crate::loader::{self, Library};
use crate::store::arena::Slot;
use crate::store::map::{Key, Map};
use crate::sys::slow_path;
use crate::sys::text::file_name;
use core::ffi::CStr;

pub fn of(call: &Call, name: &'static CStr) -> Option<usize> {
    static KNOWN: Slot<Map<usize>> = Slot::new();
    let (known, caller) = (KNOWN.get_or_set(|| Map::new(10)), call.entry.return_address);
    let key = Key::of([caller as u64, name.as_ptr() as u64, slow_path::generation()]);
    known.and_then(|known| known.get(key)).copied().or_else(|| {
        let function = resolve(caller, name)?;
        known.and_then(|known| known.add(key, function));
        Some(function)
    })
}

/// Goes on to it, or returns 0 if there is none.
pub fn jump(call: &Call, name: &'static CStr) -> Outcome {
    of(call, name).map_or(Outcome::give(0), Outcome::jump)
}

#[cold]
#[inline(never)]
fn resolve(caller: usize, name: &CStr) -> Option<usize> {
    // Nearly always one library has the name. That is found without the loader's main lock, which
    // a constructor that waits for this thread may hold.
    let (mut behind_shim, mut first, mut several) = (false, None, false);
    Library::first_where(&mut |library| {
        if let Some(function) = library.own_symbol(name).filter(|_| behind_shim) {
            several = *first.get_or_insert(function) != function;
        }
        behind_shim |= loader::is_shim(library.range().start);
        several
    });
    if !several {
        return first;
    }
    let in_cudart = |&function: &usize| {
        Library::holding(function).is_some_and(|library| file_name(library.name()).starts_with(b"libcudart"))
    };
    let own = || Library::holding(caller)?.symbol(name);
    match loader::next(name) {
        // Runtimes of two versions can both be global, each for the libraries that were linked to it.
        Some(next) if in_cudart(&next) => own().filter(in_cudart).or(Some(next)),
        // After a tail call, the return address is not in the library that made the call.
        next => next.or_else(own).or(first),
    }
}
