//! The libraries that stacks have passed through, and which of them held an address when.

use crate::loader::{Library, is_shim};
use crate::store::arena::{SPARSE, Slot};
use crate::store::map::{Key, Map};
use crate::store::scratch::Scratch;
use crate::sys::text::{file_name, fill};
use crate::sys::{file, procfs};
use crate::trace::Trace;
use crate::unwind::python::Interpreter;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use gpuleak_format::{self as format, Frame, FrameKind, Tag};
use zerocopy::{FromZeros, IntoBytes};

/// The id that the shim's own frames have, until they are dropped.
pub const SHIM: u16 = Frame::PYTHON - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// libc and the loader, which allocate on behalf of their callers.
    System,
    /// libgcc, which allocates under the lock of its unwinder.
    Unwinder,
    Driver,
    /// A library that is little else than a pool, so that what it allocates is the pool's records.
    Pool,
    Other,
}

impl Role {
    #[inline(always)]
    pub fn from_number(number: usize) -> Role {
        let roles = [Role::System, Role::Unwinder, Role::Driver, Role::Pool];
        roles.into_iter().find(|&role| role as usize == number).unwrap_or(Role::Other)
    }

    fn of(path: &[u8], pools: &PoolLibraries) -> Role {
        let named =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| file_name(path).starts_with(prefix.as_bytes()));
        // On aarch64 a signal handler returns into the vDSO.
        if named(&["libc.so", "ld-linux", "libpthread.so", "libdl.so", "linux-vdso"]) {
            Role::System
        } else if named(&["libgcc_s"]) {
            Role::Unwinder
        } else if named(&["libcuda.so", "libnvidia-", "libnvcuvid.so"]) {
            Role::Driver
        } else if (pools.is_pool)(file_name(path)) {
            Role::Pool
        } else {
            Role::Other
        }
    }
}

pub struct Module {
    pub id: u16,
    pub role: Role,
    pub range: Range<usize>,
    pub python: Option<Interpreter>,
    /// [`Library::name_address`] while it is loaded, and otherwise 0.
    loaded_as: AtomicUsize,
}

/// What the caller knows about libraries that hold pools.
pub struct PoolLibraries {
    /// Whether the library with this file name has [`Role::Pool`].
    pub is_pool: fn(&[u8]) -> bool,
    /// Runs when a library first appears on a stack, inside the hook that took the stack. It doesn't run
    /// again in a forked child.
    pub on_first_sight: fn(&Trace, &Library),
}

pub struct Modules {
    pub pools: &'static PoolLibraries,
    /// In a forked child, the parent's as they were at the fork.
    parent: Option<&'static Modules>,
    by_id: &'static [Slot<Module>],
    last_id: AtomicU32,
    /// By address and the number of unloads so far: cheap to ask.
    by_place: Map<&'static Module>,
    /// By address and file, so that a library that comes back to the same place keeps its id.
    by_file: Map<&'static Module>,
    unloads: AtomicU64,
}

impl Modules {
    pub fn new(pools: &'static PoolLibraries, parent: Option<&'static Modules>) -> Option<Self> {
        Some(Modules {
            pools,
            parent,
            by_id: SPARSE.slice(SHIM.into())?,
            last_id: 0.into(),
            by_place: Map::new(8)?,
            by_file: Map::new(6)?,
            unloads: 0.into(),
        })
    }

    /// The id for frames in `library`, whose record is then in the trace. 0 once ids have run out.
    pub fn id(&self, trace: &Trace, library: &Library) -> Option<u16> {
        let start = library.range().start;
        if is_shim(start) {
            return Some(SHIM);
        }
        let place = Key::of([start as u64, self.unloads.load(SeqCst)]);
        Some(self.by_place.get_or_add(place, || self.load(trace, library))?.id)
    }

    #[cold]
    #[inline(never)]
    fn load(&self, trace: &Trace, library: &Library) -> Option<&'static Module> {
        let is_new = !self.ancestors().any(|modules| modules.loaded_as(library.name_address).is_some());
        if is_new {
            // A library that loads CUDA by hand gets here through its `dlopen`.
            crate::loader::bindings::release_variables(library);
        }
        let mut buffer = Scratch::new();
        let path = path_of(library, &mut buffer)?;
        let mut record = format::Module { bias: library.bias as u64, ..FromZeros::new_zeroed() };
        record.build_id_length = fill(&mut record.build_id, library.build_id().unwrap_or_default()) as u16;
        record.path_length = path.count_bytes() as u32;
        if let Ok(status) = file::status(path) {
            (record.file_size, record.file_time) = (status.st_size as u64, status.st_mtime as u64);
        }
        let path = path.to_bytes();
        let module =
            *self.by_file.get_or_add(Key::EMPTY.and_bytes(record.as_bytes()).and_bytes(path), || {
                record.id = u16::try_from(self.last_id.fetch_add(1, SeqCst) + 1)
                    .ok()
                    .filter(|&id| id < SHIM)
                    .unwrap_or(0);
                let role = Role::of(library.name(), self.pools);
                let module = &*SPARSE.put(Module {
                    id: record.id,
                    role,
                    // Other libraries can lie between the loader's segments.
                    range: if file_name(library.name()).starts_with(b"ld-linux") {
                        library.range_of(libc::PF_W)
                    } else {
                        library.range()
                    },
                    python: Interpreter::find(trace, library),
                    loaded_as: 0.into(),
                })?;
                if record.id != 0 {
                    trace.append(Tag::Module, &[record.as_bytes(), path])?;
                    self.by_id.get(usize::from(record.id))?.set(module);
                }
                Some(module)
            })?;
        if module.loaded_as.swap(library.name_address, SeqCst) == 0 && is_new {
            (self.pools.on_first_sight)(trace, library);
        }
        Some(module)
    }

    pub fn role(&self, frame: Frame) -> Role {
        let FrameKind::Native { module, .. } = frame.kind() else { return Role::Other };
        self.by_id.get(usize::from(module)).and_then(Slot::get).map_or(Role::Other, |module| module.role)
    }

    /// The Python interpreter in a module, while that is loaded.
    #[inline(always)]
    pub fn interpreter(&self, id: u16) -> Option<&'static Interpreter> {
        let module = self.by_id.get(usize::from(id))?.get()?;
        module.python.as_ref().filter(|_| module.loaded_as.load(SeqCst) != 0)
    }

    pub fn loaded(&self) -> impl Iterator<Item = &'static Module> {
        let known = self.by_id.iter().take(self.last_id.load(SeqCst) as usize + 1).filter_map(Slot::get);
        known.filter(|module| module.loaded_as.load(SeqCst) != 0)
    }

    fn loaded_as(&self, name_address: usize) -> Option<&'static Module> {
        self.loaded().find(|module| module.loaded_as.load(SeqCst) == name_address)
    }

    fn ancestors(&self) -> impl Iterator<Item = &'static Modules> {
        core::iter::successors(self.parent, |modules| modules.parent)
    }

    /// Where the library was whose name lay at `name_address`, if there is one.
    pub fn unload(&self, name_address: usize) -> Option<Range<usize>> {
        let inherited = self.ancestors().filter_map(|modules| modules.loaded_as(name_address));
        inherited.for_each(|module| module.loaded_as.store(0, SeqCst));
        let module = self.loaded_as(name_address)?;
        module.loaded_as.store(0, SeqCst);
        self.unloads.fetch_add(1, SeqCst);
        Some(module.range.clone())
    }
}

/// The loader has no name for the program, and keeps others as they were given. One that is
/// relative, or leads through `/proc`, means nothing later, so the kernel is asked.
fn path_of<'a>(library: &Library, buffer: &'a mut Scratch<u8>) -> Option<&'a core::ffi::CStr> {
    let name = library.name();
    if !name.starts_with(b"/") || name.starts_with(b"/proc/") {
        let start = library.range().start;
        procfs::each_area(&mut Scratch::filled(8192, 0)?, |area| {
            if area.range.contains(&start) && area.name.starts_with(b"/") {
                buffer.extend(area.name.strip_suffix(b" (deleted)").unwrap_or(area.name).iter().copied());
            }
        });
    }
    if buffer.is_empty() {
        buffer.extend(name.iter().copied())?;
    }
    buffer.push(0)?;
    core::ffi::CStr::from_bytes_until_nul(buffer).ok()
}
