//! The `__device__`, `__constant__` and `__managed__` variables whose address the host has asked for.
//! They can hold pointers for as long as their code is loaded.

use super::dispatch::Request;
use super::hook::Role;
use super::meter::{self, Share};
use super::{contexts, driver};
use crate::record::registry;
use crate::scan::device::{Piece, PieceKind};
use crate::store::arena::Slot;
use crate::store::list::List;
use crate::store::map::{Key, Map};
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

/// One that gets the address and the context of an earlier one takes its place.
struct Variable {
    address: usize,
    context: u32,
    bytes: AtomicUsize,
    /// The module or the library, or 0 once that is unloaded.
    owner: AtomicUsize,
    /// The sequence number at which it was last found.
    found: AtomicU64,
}

static ALL: List<Variable> = List::new();
/// The library that each module was taken from, which alone is unloaded.
static LIBRARIES: Slot<Map<AtomicUsize>> = Slot::new();

pub fn find_module(request: &Request) -> Option<()> {
    meter::around(request, contexts::current(), Share::Code);
    let (module, libraries) = (request.returned(Role::Out)?, LIBRARIES.get_or_set(|| Map::new(4))?);
    let library = libraries.get_or_add(Key::of([module as u64]), || Some(0.into()))?;
    library.store(request.arg(Role::Source)?, SeqCst);
    Some(())
}

/// For code that was loaded by itself, and may have the handle of an earlier library's module.
pub fn loaded(code: usize) -> Option<()> {
    LIBRARIES.get()?.get(Key::of([code as u64])).map(|library| library.store(0, SeqCst))
}

pub fn find(request: &Request) -> Option<()> {
    static KNOWN: Slot<Map<&'static Variable>> = Slot::new();
    let (context, code) = (contexts::current()?, request.arg(Role::Source)?);
    meter::around(request, Some(context), Share::Code);
    request.succeeded()?;
    let (mut address, mut bytes) = (0usize, 0usize);
    let again = [&raw mut address as usize, &raw mut bytes as usize, code, request.arg(Role::Subject)?];
    // SAFETY: it is the call that has just succeeded, with places for both results. The program may want only one.
    (unsafe { driver::status_of(request.function, again) } == 0).then_some(())?;
    let context = context.number;
    let add = || ALL.push(Variable { address, context, bytes: 0.into(), owner: 0.into(), found: 0.into() });
    let variable =
        KNOWN.get_or_set(|| Map::new(6))?.get_or_add(Key::of([address as u64, context.into()]), add)?;
    let library = LIBRARIES.get().and_then(|all| all.get(Key::of([code as u64])));
    variable.bytes.store(bytes, SeqCst);
    variable.found.store(registry::next_sequence(), SeqCst);
    variable
        .owner
        .store(library.map(|library| library.load(SeqCst)).filter(|&it| it != 0).unwrap_or(code), SeqCst);
    Some(())
}

/// Call this before the real call, after which another may get the handle.
pub fn unloading(code: usize) {
    ALL.iter().for_each(|variable| _ = variable.owner.compare_exchange(code, 0, SeqCst, SeqCst));
}

pub fn all() -> impl Iterator<Item = Piece> {
    ALL.iter().filter(|variable| variable.owner.load(SeqCst) != 0).filter_map(|variable| {
        let context = contexts::numbered(variable.context)?;
        let range = variable.address..variable.address + variable.bytes.load(SeqCst);
        let piece = Piece::new(range, PieceKind::Variable, context.number, context.device());
        context.life.began_before(variable.found.load(SeqCst)).then_some(piece)
    })
}
