//! The loader's list of libraries, read without its lock: at start-up, and for a glibc that lacks
//! `_dl_find_object`.
//!
//! Waiting for that lock can hang a program: its holder may be waiting for this thread, and in a
//! forked child it may never come back.

use super::Library;
use crate::arch::page_size;
use crate::store::arena::Slot;
use crate::sys::memory::{copy, readable};
use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering::*, fence};

const ATTEMPTS: usize = 100;

/// The public head of a `struct link_map`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Head {
    bias: usize,
    name: usize,
    dynamic: usize,
    next: usize,
}

/// Three of its private fields, which lie together in every glibc. A library's own first page is no substitute:
/// BOLT and `patchelf` move the program headers elsewhere, and the library need not begin at its bias.
#[derive(Clone, Copy)]
#[repr(C)]
struct Headers {
    address: usize,
    entry_point: usize,
    count: u16,
}

#[derive(Clone, Copy)]
struct Entry {
    head: Head,
    /// `None` if their place in an entry is not known.
    headers: Option<Headers>,
}

impl Entry {
    /// # Safety
    /// There is an entry at `place`, or was one a moment ago: a small block that is just freed stays readable.
    unsafe fn at(place: usize, start: &Start) -> Entry {
        // SAFETY: the caller vouches for the entry, and all entries have the layout of the first.
        unsafe {
            let headers =
                start.headers_offset.map(|offset| ((place + offset) as *const Headers).read_volatile());
            Entry { head: (place as *const Head).read_volatile(), headers }
        }
    }

    /// The loader unmaps a library before it forgets the entry, and something else may lie there by now.
    fn library(&self) -> Option<Library> {
        let Headers { address, count, .. } = self.headers.filter(|headers| readable(headers.address))?;
        // SAFETY: the headers have just been seen to be there, and the loader keeps them as long as the library.
        let headers = unsafe { core::slice::from_raw_parts(address as *const _, count.into()) };
        let library = Library { bias: self.head.bias, name_address: self.head.name, headers };
        let dynamic = library.segments(libc::PT_DYNAMIC).next()?;
        (dynamic.start == self.head.dynamic).then_some(library)
    }

    /// Whether `address` is known to lie outside it. A mere neighbour can be unloaded at any moment,
    /// so the kernel does the reading.
    fn lacks(&self, address: usize) -> bool {
        const HEADER_WORDS: usize = size_of::<libc::Elf64_Phdr>() / 8;
        let (Head { bias, dynamic, .. }, Some(headers)) = (self.head, self.headers) else { return false };
        let begins_at_bias = headers.address.wrapping_sub(bias) < page_size();
        if begins_at_bias && (bias..=dynamic).contains(&address) {
            return false;
        }
        let mut words = [0; 18 * HEADER_WORDS];
        let Some(words) = words.get_mut(..usize::from(headers.count) * HEADER_WORDS) else { return false };
        let page = |offset: usize| offset / page_size();
        copy(headers.address, words).is_ok()
            && words.as_chunks().0.iter().all(|&[kind, _, start, _, _, length, _]| {
                let pages = page(start)..=page(start.wrapping_add(length).wrapping_sub(1));
                kind as u32 != libc::PT_LOAD || !pages.contains(&page(address.wrapping_sub(bias)))
            })
    }
}

struct Start {
    first_entry: usize,
    /// Of the [`Headers`] in an entry.
    headers_offset: Option<usize>,
    program: Library,
}

static START: Slot<Start> = Slot::new();
static FREES: AtomicUsize = AtomicUsize::new(0);

/// Call this while the process has one thread.
pub fn prepare() {
    /// Every glibc's entry is larger.
    const SEARCHED_BYTES: usize = 1000;
    unsafe extern "C" {
        /// The head of `struct r_debug`: a version, and the first entry.
        static _r_debug: [usize; 2];
    }
    START.get_or_set(|| {
        // SAFETY: the loader has filled in all of these before any code runs. The first entry is the
        // program's, and the auxiliary vector describes the program even under `ld.so ./app`.
        unsafe {
            let first_entry = _r_debug[1];
            let head = (first_entry as *const Head).as_ref()?;
            let [address, count] = [libc::AT_PHDR, libc::AT_PHNUM].map(|name| libc::getauxval(name) as usize);
            let headers_offset = (size_of::<Head>()..SEARCHED_BYTES).step_by(8).find(|offset| {
                let found = ((first_entry + offset) as *const Headers).read();
                (found.address, found.count.into()) == (address, count)
            });
            let headers = core::slice::from_raw_parts(address as *const _, count);
            let program = Library { bias: head.bias, name_address: head.name, headers };
            Some(Start { first_entry, headers_offset, program })
        }
    });
}

/// The library of the entry at `place`.
///
/// # Safety
/// The loader has just given that address.
pub unsafe fn library_of(place: usize) -> Option<Library> {
    // SAFETY: the caller vouches for the entry.
    unsafe { Entry::at(place, START.get()?) }.library()
}

/// Every library, the program first. Call this while the process has one thread.
pub fn libraries() -> impl Iterator<Item = Library> {
    // SAFETY: no other thread can change the list.
    let follow = |link: usize| unsafe { (link as *const Head).as_ref() };
    let first = START.get().and_then(|start| follow(start.first_entry));
    core::iter::successors(first, move |entry| follow(entry.next))
        .filter_map(|entry| Library::holding(entry.dynamic))
}

/// Visits the program and its libraries. No other thread may run meanwhile.
pub fn each_library(mut visit: impl FnMut(Library)) -> Option<()> {
    let start = START.get()?;
    each_entry(|place, entry| {
        let library = if place == start.first_entry { Some(start.program) } else { entry.library() };
        // Headers that no segment holds are a copy, which outlasts the mapping.
        library.filter(|_| place == start.first_entry || readable(entry.head.dynamic)).map_or((), &mut visit)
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
    let may_hold = |entry: &Entry| entry.head.name != start.program.name_address && !entry.lacks(address);
    for entry in candidates.into_iter().flatten().filter(may_hold) {
        match entry.library() {
            Some(library) if library.contains(address) => return Some(Some(library)),
            Some(_) => {}
            None => sure = false,
        }
    }
    sure.then_some(None)
}

/// The libraries whose dynamic sections are nearest above and below `address`, and the one whose bias is nearest
/// below, since others can lie between the loader's segments. `None` if an entry may have been freed meanwhile.
fn neighbours(address: usize) -> Option<[Option<Entry>; 3]> {
    let distances = |Head { bias, dynamic, .. }| {
        [dynamic.wrapping_sub(address), address.wrapping_sub(dynamic), address.wrapping_sub(bias)]
    };
    let (mut nearest, mut least) = ([None; 3], [isize::MAX as usize; 3]);
    each_entry(|_, entry| {
        for ((nearest, least), distance) in nearest.iter_mut().zip(&mut least).zip(distances(entry.head)) {
            if distance < *least {
                (*nearest, *least) = (Some(entry), distance);
            }
        }
    })?;
    Some(nearest)
}

/// The library whose entry lies at `place`, if that is on the list.
pub fn listed(place: usize) -> Option<Library> {
    let mut found = None;
    (0..ATTEMPTS).find_map(|_| each_entry(|at, entry| found = found.or((at == place).then_some(entry))))?;
    found?.library()
}

/// Visits each entry, with its address. Gives up with `None` if one may have been freed meanwhile.
fn each_entry(mut visit: impl FnMut(usize, Entry)) -> Option<()> {
    let start = START.get()?;
    let (frees, mut next) = (FREES.load(SeqCst), start.first_entry);
    while next != 0 {
        // SAFETY: the entry was on the list a moment ago. The check that follows discards a freed one.
        let entry = unsafe { Entry::at(next, start) };
        fence(Acquire);
        if FREES.load(SeqCst) != frees {
            return None;
        }
        visit(next, entry);
        next = entry.head.next;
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

    #[test]
    fn has_the_headers_that_the_loader_gives() {
        prepare();
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let describe = |library: &Library| (library.bias, library.headers.as_ptr(), library.headers.len());
        each_library(|library| ours.push(describe(&library))).unwrap();
        Library::first_where(&mut |library| {
            theirs.push(describe(library));
            false
        });
        assert!(ours.len() > 3);
        assert_eq!(ours[..4], theirs[..4]);
    }
}
