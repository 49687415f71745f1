//! Questions to the dynamic loader: which library holds an address, and where a symbol is.

pub mod allocator;
pub mod bindings;
pub mod exports;
pub mod initial;
pub mod list;
pub mod real;
pub mod symbol_table;

use crate::arch::page_size;
use crate::sys::text::c_bytes;
use core::ffi::{CStr, c_int, c_void};
use core::ops::Range;
use libc::Elf64_Phdr;
use once_cell::race::OnceNonZeroUsize;

/// A loaded ELF file. It is valid while that stays loaded.
#[derive(Clone, Copy)]
pub struct Library {
    pub bias: usize,
    /// The address of its name, which is empty for the program. The loader frees it on unloading.
    pub name_address: usize,
    headers: &'static [Elf64_Phdr],
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct FoundObject {
    flags: u64,
    start: usize,
    end: usize,
    link_map: usize,
    rest: [usize; 8],
}

static FIND_OBJECT: OnceNonZeroUsize = OnceNonZeroUsize::new();

/// Looks up what the rest of this module needs.
pub fn prepare() -> Option<&'static initial::Initial> {
    let initial = initial::get()?;
    if let Some(found) = initial.next(c"_dl_find_object").and_then(core::num::NonZero::new) {
        let _ = FIND_OBJECT.set(found);
    }
    Some(initial)
}

/// Whether the loader has `_dl_find_object`.
pub fn finds_without_lock() -> bool {
    FIND_OBJECT.get().is_some()
}

impl Library {
    /// Takes no lock, unless [`find`](Self::find) can't tell.
    pub fn holding(address: usize) -> Option<Library> {
        Self::find(address).unwrap_or_else(|| Self::search(address))
    }

    /// Takes no lock. The outer `None` means that it can't tell.
    pub fn find(address: usize) -> Option<Option<Library>> {
        let Some(find) = FIND_OBJECT.get() else { return list::find(address) };
        let mut found = FoundObject { flags: 0, start: 0, end: 0, link_map: 0, rest: [0; 8] };
        // SAFETY: that is the function's signature, and on success it gives a live link map.
        let library = unsafe {
            let find: unsafe extern "C" fn(usize, &mut FoundObject) -> c_int =
                core::mem::transmute(find.get());
            if find(address, &mut found) != 0 {
                return Some(None);
            }
            list::library_of(found.link_map)?
        };
        // Some versions give the loader itself for a library that lies between its segments.
        if library.contains(address) { Some(Some(library)) } else { list::find(address) }
    }

    fn search(address: usize) -> Option<Library> {
        Self::first_where(&mut |library| library.contains(address))
    }

    /// Asks under the loader's list lock.
    pub fn first_where(wanted: &mut dyn FnMut(&Library) -> bool) -> Option<Library> {
        type Search<'a> = (&'a mut dyn FnMut(&Library) -> bool, Option<Library>);
        unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: the loader passes a valid `info`, and `search` is the one below.
            let (info, (wanted, result)) = unsafe { (&*info, &mut *search.cast::<Search>()) };
            // SAFETY: `info` gives the headers' place and number.
            let headers = unsafe { core::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
            let library =
                Library { bias: info.dlpi_addr as usize, name_address: info.dlpi_name as usize, headers };
            *result = Some(library).filter(wanted);
            result.is_some().into()
        }
        let mut search: Search = (wanted, None);
        // SAFETY: `visit` takes the pointer for what it is.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    pub fn name(&self) -> &[u8] {
        // SAFETY: the loader keeps the name while the library is loaded.
        unsafe { c_bytes(self.name_address) }
    }

    pub fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            start..start.wrapping_add(header.p_memsz as usize)
        })
    }

    /// As they were loaded. The loader protects a part again once it has relocated that.
    pub fn writable_segments(&self) -> impl Iterator<Item = Range<usize>> {
        let loaded = self.headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let all = loaded.zip(self.segments(libc::PT_LOAD));
        all.filter(|(header, _)| header.p_flags & libc::PF_W != 0).map(|(_, segment)| segment)
    }

    /// From its first page to its last. The kernel leaves the gaps in the loader itself open, and
    /// an older loader's is wide enough for other libraries.
    pub fn range(&self) -> Range<usize> {
        self.range_of(libc::PF_R | libc::PF_W | libc::PF_X)
    }

    /// The same for the segments that have any of these flags.
    pub fn range_of(&self, flags: u32) -> Range<usize> {
        self.pages(flags).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.pages(libc::PF_R | libc::PF_W | libc::PF_X).any(|pages| pages.contains(&address))
    }

    fn pages(&self, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let loaded = self.headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let wanted =
            loaded.zip(self.segments(libc::PT_LOAD)).filter(move |(header, _)| header.p_flags & flags != 0);
        wanted.map(|(_, segment)| {
            segment.start / page_size() * page_size()..segment.end.next_multiple_of(page_size())
        })
    }

    /// Its memory from `address` to the end of the segment that holds that.
    pub fn bytes_from(&self, address: usize) -> Option<&[u8]> {
        let segment = self.segments(libc::PT_LOAD).find(|segment| segment.contains(&address))?;
        // SAFETY: a loaded segment is mapped in full.
        Some(unsafe { core::slice::from_raw_parts(address as *const u8, segment.end - address) })
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        const GNU_BUILD_ID: u32 = 3;
        self.segments(libc::PT_NOTE).find_map(|segment| {
            let mut notes = self.bytes_from(segment.start)?.get(..segment.len())?;
            loop {
                let ([name_length, length, kind], rest) =
                    <[u32; 3] as zerocopy::FromBytes>::read_from_prefix(notes).ok()?;
                let (name, rest) = rest.split_at_checked((name_length as usize).next_multiple_of(4))?;
                if kind == GNU_BUILD_ID && name == b"GNU\0" {
                    return rest.get(..length as usize);
                }
                notes = rest.get((length as usize).next_multiple_of(4)..)?;
            }
        })
    }

    /// What this library itself defines. It takes no lock.
    pub fn own_symbol(&self, name: &CStr) -> Option<usize> {
        exports::Exports::of(self)?.find(name.to_str().ok()?)
    }

    /// Looks in this library and its dependencies, which under Python no global search reaches.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        let handle = self.handle()?;
        // SAFETY: the handle is open, and its reference is given back once.
        unsafe {
            let found = symbol(handle, name);
            libc::dlclose(handle as _);
            found.filter(|&address| !is_shim(address))
        }
    }

    pub fn keep_loaded(&self) {
        self.handle();
    }

    fn handle(&self) -> Option<usize> {
        if self.name().is_empty() {
            return None;
        }
        // SAFETY: a name that isn't empty is a C string.
        dlopen(unsafe { CStr::from_ptr(self.name_address as _) }, libc::RTLD_NOLOAD)
    }
}

/// Loads a library for good.
pub fn open(name: &CStr) -> Option<usize> {
    crate::sys::sandbox::may_open_files().then(|| dlopen(name, 0))?
}

fn dlopen(name: &CStr, flags: c_int) -> Option<usize> {
    // SAFETY: the name is a C string. Reading the error keeps it from the program.
    crate::sys::keeping_errno(|| unsafe {
        let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags);
        libc::dlerror();
        Some(handle as usize).filter(|&handle| handle != 0)
    })
}

pub fn shim_range() -> Range<usize> {
    unsafe extern "C" {
        static __ehdr_start: u8;
        static _end: u8;
    }
    &raw const __ehdr_start as usize..(&raw const _end as usize).next_multiple_of(page_size())
}

/// As the loader was given it.
pub fn shim_path() -> &'static CStr {
    let name = initial::get().map_or(0, |initial| initial.shim.name_address);
    // SAFETY: the loader keeps the name of a library that is never unloaded.
    if name == 0 { c"" } else { unsafe { CStr::from_ptr(name as _) } }
}

pub fn is_shim(address: usize) -> bool {
    shim_range().contains(&address)
}

/// `dlsym` as the shim, leaving its error for `dlerror`.
///
/// # Safety
/// `handle` is one that `dlsym` takes.
pub unsafe fn symbol_or_error(handle: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string, and the caller vouches for the handle.
    let address = unsafe { (crate::loader::real::get()?.dlsym)(handle, name.as_ptr() as usize) };
    (address != 0).then_some(address)
}

/// # Safety
/// `handle` is one that `dlsym` takes.
pub unsafe fn symbol(handle: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the caller vouches for the handle. Reading the error keeps it from the program.
    crate::sys::keeping_errno(|| unsafe {
        symbol_or_error(handle, name).or_else(|| {
            libc::dlerror();
            None
        })
    })
}

/// The definition that follows the shim's in the global search order.
pub fn next(name: &CStr) -> Option<usize> {
    // SAFETY: `dlsym` takes this handle.
    unsafe { symbol(libc::RTLD_NEXT as usize, name) }
}

/// The definition that comes first in the global search order.
pub fn first(name: &CStr) -> Option<usize> {
    // SAFETY: `dlsym` takes this handle.
    unsafe { symbol(libc::RTLD_DEFAULT as usize, name) }
}

/// The definition that code at `caller` would have been bound to without the shim.
pub fn meant_by(caller: usize, name: &CStr) -> Option<usize> {
    next(name).or_else(|| Library::holding(caller)?.symbol(name))
}
