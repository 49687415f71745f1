//! The loader's list of libraries, read without its lock: at start-up, and for a glibc that lacks
//! `_dl_find_object`.
//!
//! Waiting for that lock can hang a program: its holder may be waiting for this thread, and in a
//! forked child it may never come back.

use super::{Library, program_headers};
use crate::arch::page_size;
use crate::store::arena::Slot;
use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering::*, fence};

const ATTEMPTS: usize = 100;

/// The public head of a `struct link_map`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    bias: usize,
    name: usize,
    dynamic: usize,
    next: usize,
}

impl Entry {
    /// `None` for one that doesn't begin at its bias.
    fn library(&self) -> Option<Library> {
        program_headers(self.bias).map(|headers| Library {
            bias: self.bias,
            name_address: self.name,
            headers,
        })
    }

    /// Whether `address` is known to lie outside it. A mere neighbour can be unloaded at any moment,
    /// so the kernel does the reading.
    fn lacks(&self, address: usize) -> bool {
        const HEADER_WORDS: usize = size_of::<libc::Elf64_Ehdr>() / 8;
        if (self.bias..=self.dynamic).contains(&address) {
            return false;
        }
        let mut words = [0; 128];
        let copied = crate::sys::memory::copy(self.bias, &mut words).is_ok();
        let [magic, _, _, _, offset, _, _, count, ref rest @ ..] = words;
        let is_usual = copied && magic.to_le_bytes().starts_with(b"\x7fELF") && offset == 8 * HEADER_WORDS;
        let Some(headers) = rest.as_chunks().0.get(..count & 0xffff).filter(|_| is_usual) else {
            return false;
        };
        headers.iter().all(|&[kind, _, start, _, _, length, _]| {
            let end = start.wrapping_add(length).wrapping_add(page_size() - 1) / page_size() * page_size();
            kind as u32 != libc::PT_LOAD || address.wrapping_sub(self.bias) >= end
        })
    }
}

struct Start {
    first_entry: usize,
    /// It need not begin at its bias.
    program: Library,
}

static START: Slot<Start> = Slot::new();
static FREES: AtomicUsize = AtomicUsize::new(0);

/// Call this while the process has one thread.
pub fn prepare() {
    unsafe extern "C" {
        /// The head of `struct r_debug`: a version, and the first entry.
        static _r_debug: [usize; 2];
    }
    START.get_or_set(|| {
        // SAFETY: the loader has filled in all of these before any code runs. The first entry is the
        // program's, and the auxiliary vector describes the program even under `ld.so ./app`.
        unsafe {
            let first_entry = _r_debug[1];
            let entry = (first_entry as *const Entry).as_ref()?;
            let (place, count) = (libc::getauxval(libc::AT_PHDR), libc::getauxval(libc::AT_PHNUM));
            let headers = core::slice::from_raw_parts(place as *const _, count as usize);
            Some(Start {
                first_entry,
                program: Library { bias: entry.bias, name_address: entry.name, headers },
            })
        }
    });
}

/// Every library, the program first. Call this while the process has one thread.
pub fn libraries() -> impl Iterator<Item = Library> {
    // SAFETY: no other thread can change the list.
    let follow = |link: usize| unsafe { (link as *const Entry).as_ref() };
    let first = START.get().and_then(|start| follow(start.first_entry));
    core::iter::successors(first, move |entry| follow(entry.next))
        .filter_map(|entry| Library::holding(entry.dynamic))
}

/// Visits the program, and the libraries that begin at their bias. No other thread may run meanwhile.
pub fn each_library(mut visit: impl FnMut(Library)) -> Option<()> {
    let start = START.get()?;
    each_entry(|place, entry| {
        let library = if place == start.first_entry { Some(start.program) } else { entry.library() };
        library.map_or((), &mut visit)
    })
}

/// The loader is about to free something, which may be an entry that it has taken off the list.
pub fn loader_frees(block: usize) {
    let loading = entry_being_loaded();
    if loading.get() == !block {
        loading.set(0);
    }
    FREES.fetch_add(1, SeqCst);
    // Pairs with the fence in `each_entry`: whoever reads what the free writes sees the count.
    fence(Release);
}

/// As [`Library::find`].
pub fn find(address: usize) -> Option<Option<Library>> {
    let start = START.get()?;
    if start.program.contains(address) {
        return Some(Some(start.program));
    }
    let candidates = (0..ATTEMPTS).find_map(|_| neighbours(address))?;
    let mut sure = true;
    let may_hold = |entry: &Entry| entry.bias != start.program.bias && !entry.lacks(address);
    for entry in candidates.into_iter().flatten().filter(may_hold) {
        match entry.library() {
            Some(library) if library.contains(address) => return Some(Some(library)),
            Some(_) => {}
            None => sure = false,
        }
    }
    sure.then_some(None)
}

/// The library that begins nearest below `address`, and the one whose dynamic section, which follows
/// its code, is nearest above. `None` if an entry may have been freed meanwhile.
fn neighbours(address: usize) -> Option<[Option<Entry>; 2]> {
    let (mut below, mut above) = (None::<Entry>, None::<Entry>);
    each_entry(|_, entry| {
        if entry.bias <= address && below.is_none_or(|best| entry.bias > best.bias) {
            below = Some(entry);
        }
        if entry.dynamic >= address && above.is_none_or(|best| entry.dynamic < best.dynamic) {
            above = Some(entry);
        }
    })?;
    Some([below, above])
}

/// The library whose entry lies at `place`, if that is on the list.
pub fn listed(place: usize) -> Option<Library> {
    let mut found = None;
    (0..ATTEMPTS).find_map(|_| each_entry(|at, entry| found = found.or((at == place).then_some(entry))))?;
    found?.library()
}

/// Visits each entry, with its address. Gives up with `None` if one may have been freed meanwhile.
fn each_entry(mut visit: impl FnMut(usize, Entry)) -> Option<()> {
    let (frees, mut next) = (FREES.load(SeqCst), START.get()?.first_entry);
    while next != 0 {
        // SAFETY: the entry was on the list a moment ago, so at worst it is a small block just
        // freed, which stays readable. The check that follows discards what such a block holds.
        let entry = unsafe { (next as *const Entry).read_volatile() };
        fence(Acquire);
        if FREES.load(SeqCst) != frees {
            return None;
        }
        visit(next, entry);
        next = entry.next;
    }
    Some(())
}

crate::arch::per_thread! {
    /// The loader's entry for the library that this thread is mapping, inverted so that the scan takes
    /// it for no pointer. Otherwise 0.
    pub fn entry_being_loaded() -> &Cell<usize>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_loader() {
        prepare();
        let block = Box::new(0u8);
        let places = [prepare as *const (), libc::getppid as *const (), (&raw const *block).cast()];
        for (address, in_library) in places.map(|place| place as usize).into_iter().zip([true, true, false]) {
            let found = find(address).unwrap().map(|library| library.name_address);
            assert_eq!(found, Library::search(address).map(|library| library.name_address));
            assert_eq!(found.is_some(), in_library);
        }
    }
}
