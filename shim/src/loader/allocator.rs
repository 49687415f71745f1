//! Whose `malloc` and `operator new` the process uses.

use crate::loader::Library;
use crate::loader::exports::Exports;
use crate::loader::initial::Initial;
use crate::sys::text::{contains, file_name};
use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// The library whose `malloc` is in charge.
pub struct Allocator {
    pub is_glibc: bool,
    pub library: Range<usize>,
    /// Where it is, if it is a library that does nothing else. Its memory then owns no block.
    pub dedicated: Range<usize>,
    /// The program has another `malloc` in front of the shim's.
    pub bypassed: bool,
    /// Some form of `new` or `delete` is not known to be plain `malloc` or `free`. The standard
    /// forms call each other, so then the shim must stand in for none of them.
    pub own_operators: bool,
    /// The process began with an `operator new` besides the shim's, which comes before any plug-in's.
    pub global_operators: bool,
}

impl Allocator {
    pub(super) fn find(initial: &Initial, libc: &Range<usize>) -> Option<Allocator> {
        let library = Library::holding(initial.next(c"malloc")?)?;
        let replaced = |name: &&CStr| {
            let plain = |owner: Library| owner.range() == library.range() || is_cxx_runtime(&owner);
            initial.is_taken(name)
                || initial.next(name).and_then(Library::holding).is_some_and(|owner| !plain(owner))
        };
        Some(Allocator {
            own_operators: REPLACEABLE.iter().any(replaced),
            global_operators: REPLACEABLE.iter().all(|name| initial.next(name).is_some()),
            is_glibc: library.range() == *libc,
            library: library.range(),
            dedicated: if contains(file_name(library.name()), b"alloc") { library.range() } else { 0..0 },
            bypassed: initial.is_taken(c"malloc"),
        })
    }
}

/// The forms of `new` and `delete` on which the others are built.
const REPLACEABLE: [&CStr; 8] = [
    c"_Znwm",
    c"_Znam",
    c"_ZdlPv",
    c"_ZdaPv",
    c"_ZnwmSt11align_val_t",
    c"_ZnamSt11align_val_t",
    c"_ZdlPvSt11align_val_t",
    c"_ZdaPvSt11align_val_t",
];

/// It runs none of the library's code, so the loader need not have bound that yet.
pub fn replaces_operators(library: &Library) -> bool {
    let defines = |exports: Exports| {
        REPLACEABLE.iter().any(|name| name.to_str().is_ok_and(|name| exports.info_of(name).is_some()))
    };
    !is_cxx_runtime(library) && Exports::of(library).is_some_and(defines)
}

fn is_cxx_runtime(library: &Library) -> bool {
    ["libstdc++.", "libc++.", "libc++abi."]
        .iter()
        .any(|name| file_name(library.name()).starts_with(name.as_bytes()))
}

static OPERATORS_WITHDRAWN: AtomicBool = AtomicBool::new(false);

/// The shim has stopped exporting `new` and `delete`, for a plug-in that brings its own.
pub fn note_operators_withdrawn() {
    OPERATORS_WITHDRAWN.store(true, SeqCst);
}

/// Whether one library's `new` may be the shim's while another's is not.
pub fn operators_are_withdrawn() -> bool {
    OPERATORS_WITHDRAWN.load(SeqCst)
}
