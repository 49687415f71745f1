//! ONNX Runtime's arena. Its builds are stripped and export nothing of it, so its virtual functions
//! are replaced, when the library first shows on a stack. That is at the latest as it creates an arena.
//!
//! A function is known by the signature that its error messages quote. A table is changed only if
//! the functions that are found so are in the slots of a known layout, and in no others.

use super::stand_in::{self, StandIn};
use super::vtable::{Quotes, Vtable};
use super::{Pool, not_hooked};
use crate::arch::Call;
use crate::loader::{Library, is_shim};
use crate::record::Kind;
use crate::sys::text::{contains, file_name};
use crate::trace::Trace;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: None, on_first_sight: Some(hook_arenas) };

static NAME: &[u8] = b"ONNX Runtime arena";

const ARENA: &[u8] = b"N11onnxruntime8BFCArenaE";
const STREAM_ARENAS: [&[u8]; 2] =
    [b"N11onnxruntime19StreamAwareBFCArenaE", b"N11onnxruntime16StreamAwareArenaE"];

const SIGNATURES: [&[u8]; 3] = [
    b"BFCArena::AllocateRawInternal(size_t",
    b"BFCArena::DeallocateRawInternal(void",
    b"BFCArena::Reserve(size_t)",
];

#[derive(Clone, Copy)]
enum Method {
    Alloc,
    AllocOnStream,
    Free,
    Reserve,
}
use Method::*;

/// `Free` is first, so that it is in place before any block is seen.
type Layout = &'static [(usize, Method)];
const ARENA_LAYOUTS: [Layout; 2] =
    [&[(5, Free), (2, Alloc), (6, Reserve)], &[(3, Free), (2, Alloc), (4, Reserve)]];
/// Before 1.23 `AllocOnStream` was not virtual, so the arenas of GPUs can't be traced.
const STREAM_LAYOUTS: [Layout; 1] = [&[(5, Free), (2, Alloc), (4, AllocOnStream), (6, Reserve)]];

impl Method {
    fn quotes(self) -> Quotes {
        match self {
            Alloc | AllocOnStream => 1 << 0,
            Free => 1 << 1,
            Reserve => 1 << 2,
        }
    }

    fn handlers(self) -> &'static stand_in::Method {
        static TAKES: stand_in::Method = stand_in::Method { after: took, ..stand_in::Method::of(&NAME) };
        static FREES: stand_in::Method = stand_in::Method { before: frees, ..stand_in::Method::of(&NAME) };
        if matches!(self, Free) { &FREES } else { &TAKES }
    }
}

/// Hooks the arena, if `library` has it.
fn hook_arenas(trace: &Trace, library: &Library) {
    static STREAMS_UNSEEN: AtomicBool = AtomicBool::new(false);
    let name = file_name(library.name());
    let is_provider = contains(name, b"onnxruntime_providers_");
    let is_runtime = contains(name, b"onnxruntime_pybind11") || name.starts_with(b"libonnxruntime.so");
    // The program, which has no name, and these libraries may have it linked in.
    let refused = if is_provider {
        contains(name, b"_cuda") && STREAMS_UNSEEN.load(SeqCst)
    } else if name.is_empty() || contains(name, b"onnx") {
        let hooked = Vtable::of(library, ARENA).map(|table| hook(library, &table, &ARENA_LAYOUTS).is_some());
        let streams = || STREAM_ARENAS.into_iter().find_map(|class| Vtable::of(library, class));
        if hooked == Some(true)
            && streams().is_some_and(|table| hook(library, &table, &STREAM_LAYOUTS).is_none())
        {
            STREAMS_UNSEEN.store(true, SeqCst);
        }
        hooked.map_or(is_runtime, |hooked| !hooked)
    } else {
        false
    };
    if refused {
        not_hooked(trace, b"ONNX Runtime");
    }
}

fn hook(library: &Library, table: &Vtable, layouts: &[Layout]) -> Option<()> {
    const DESTRUCTORS: usize = 2;
    // Another thread may have seen the library at the same time.
    if table.slots().any(is_shim) {
        return Some(());
    }
    let mut found = [0; Vtable::MOST_SLOTS];
    for (quotes, function) in found.iter_mut().zip(table.slots()).skip(DESTRUCTORS) {
        *quotes = table.quotes(function, &SIGNATURES);
    }
    let layout = layouts.iter().find(|layout| {
        let expected =
            |slot| layout.iter().find(|(at, _)| *at == slot).map_or(0, |(_, method)| method.quotes());
        found.into_iter().eq((0..Vtable::MOST_SLOTS).map(expected))
    })?;
    layout.iter().try_for_each(|&(slot, method)| {
        StandIn::new(method.handlers(), table.slots().nth(slot)?).put(library, table.place(slot))
    })
}

fn took(call: &Call, block: usize, _: usize) {
    let kind = Kind { pool: NAME, ..Kind::new(b"BFCArena::Alloc", Memory::Host) };
    super::take(&call.entry, kind, block, call.arg(1));
}

fn frees(call: &Call, _: usize) {
    super::give_back(NAME, call.arg(1));
}
