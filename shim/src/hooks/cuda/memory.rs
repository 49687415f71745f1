//! Device, pinned and managed memory, and the calls that CUDA refuses.

use super::contexts::{self, Context};
use super::dispatch::{INVALID_VALUE, Request, SHUT_DOWN};
use super::driver::{self, Attribute};
use super::hook::{Effect, Role};
use super::{captures, graphs, meter, shutdown, standing_of};
use crate::hooks;
use crate::loader::Library;
use crate::record::registry::{Change, Object, Space};
use crate::record::{Fault, Kind, Stamp};
use gpuleak_format::{FailureKind, Memory, Site};

/// Records a new object. `describe` adds what is particular to it.
pub fn add(
    request: &Request,
    space: Space,
    key: usize,
    bytes: u64,
    kind: Kind,
    describe: impl FnOnce(Object) -> Object,
) -> Option<Stamp> {
    let mut recorder = hooks::enter()?;
    let stamp = request.site(&mut recorder, kind)?;
    recorder.add(space, describe(Object::new(key, bytes, stamp)));
    if bytes != 0 {
        recorder.gpu_granted(bytes);
    }
    drop(recorder);
    if !request.came_by_name() {
        shutdown::runtime_may_be_hidden();
    }
    Some(stamp)
}

/// An object of `context`, which takes it along when it ends. With `on_card`, its bytes are there.
pub fn belonging_to(context: Option<&Context>, on_card: bool) -> impl FnOnce(Object) -> Object {
    move |object| Object {
        context: context.map_or(0, |context| context.number),
        card: context.filter(|_| on_card).map(|context| context.card.ordinal as u8),
        ..object
    }
}

pub fn allocate(request: &Request, memory: Memory) -> Option<()> {
    let context = contexts::current();
    let size = |row: Option<usize>| {
        row.or(request.arg(Role::Bytes)).unwrap_or(0).saturating_mul(request.arg(Role::Height).unwrap_or(1))
            as u64
    };
    let bytes = || size(request.returned(Role::Pitch));
    if memory == Memory::Device {
        meter::around_memory(request, context, || bytes() as i64);
    }
    let kind = request.kind(memory, context);
    let Some(address) = request.returned(Role::Out) else { return refused(request, kind, size(None)) };
    let describe = |object| Object {
        readable: memory != Memory::Device,
        ..belonging_to(context, memory == Memory::Device)(object)
    };
    add(request, Space::Memory, address, bytes(), kind, describe)?;
    context.map(|context| context.card.changed())
}

pub fn register(request: &Request) -> Option<()> {
    let (address, bytes, context) =
        (request.arg(Role::Subject)?, request.arg(Role::Bytes)? as u64, contexts::current());
    // Code refers to a static buffer without keeping a pointer to it.
    let flags = Site::VIEW | if Library::holding(address).is_some() { Site::UNSEARCHABLE } else { 0 };
    let kind = request.kind(Memory::Pinned, context).with(flags);
    match request.succeeded() {
        Some(()) => add(request, Space::View, address, bytes, kind, belonging_to(context, false)).map(drop),
        None => refused(request, kind, bytes),
    }
}

/// Opening the same memory again gives the same address, and needs a close of its own.
pub fn open(request: &Request) -> Option<()> {
    let (address, context) = (request.returned(Role::Out)?, contexts::current());
    let bytes = driver::attribute(address, Attribute::RangeSize).unwrap_or(0) as u64;
    let kind = request.kind(Memory::Device, context).with(Site::VIEW);
    add(request, Space::Memory, address, bytes, kind, |object| Object {
        shared: true,
        ..belonging_to(context, false)(object)
    })
    .map(drop)
}

pub fn free(request: &Request) -> Option<()> {
    if graphs::any_allocates()
        && let Some(graph) = captures::graph_of(request)
        && request.succeeded().is_some()
    {
        return request.arg(Role::Subject).map(|address| graphs::frees(graph, address));
    }
    let space = match request.hook.effect {
        Effect::Unregister => Space::View,
        Effect::FreeReservation => Space::Reservation,
        _ => Space::Memory,
    };
    release(request, space, Memory::Device)
}

/// Makes a call that frees or destroys its subject, and records that or its failure.
pub fn release(request: &Request, space: Space, memory: Memory) -> Option<()> {
    let key = request.arg(Role::Subject).filter(|&key| key != 0)?;
    let known = hooks::enter()?.peek_at_registry(|registry| registry.get(space, key)).flatten();
    let context =
        known.filter(|object| object.card.is_some()).and_then(|object| contexts::numbered(object.context));
    meter::around_memory(request, context, || known.map_or(0, |object| -(object.bytes as i64)));
    settle(request, Change::Remove { space, key, sequence: request.sequence }, known, memory)?;
    context.map(|context| context.card.changed())
}

/// Applies `change` if the call succeeded, and otherwise records a failed free of `known`.
pub fn settle(request: &Request, change: Change, known: Option<Object>, memory: Memory) -> Option<()> {
    // A destructor that runs after CUDA has shut down has done what it could.
    if matches!(request.result(), 0 | SHUT_DOWN) {
        let mut recorder = hooks::enter()?;
        recorder.change(change);
        recorder.gpu_freed();
        return Some(());
    }
    let (error, kind) = (request.error(), request.kind(memory, contexts::current()));
    let (origin, bytes) = known.map_or((Stamp::UNCOUNTED, 0), |object| (object.stamp, object.bytes));
    let mut recorder = hooks::enter()?;
    let site = request.site(&mut recorder, kind)?;
    recorder
        .image
        .fail(site, Fault { error: error.bytes(), ..Fault::of_free(FailureKind::FailedFree, origin, bytes) });
    None
}

/// Records the call's failure, if that was for lack of memory.
pub fn refused(request: &Request, kind: Kind, bytes: u64) -> Option<()> {
    /// Some calls take a size like this for an invalid value.
    const ABSURD: u64 = 1 << 40;
    if !request.ran_out_of_memory() && (request.result() != INVALID_VALUE || bytes < ABSURD) {
        return None;
    }
    let error = request.error();
    let mut recorder = hooks::enter()?;
    let (image, site) = (recorder.image, request.site(&mut recorder, kind)?);
    recorder
        .gpu_refused(image.fail(site, Fault { error: error.bytes(), ..Fault::out_of_memory(bytes) })?, bytes);
    drop(recorder);
    image.shortage(site, bytes, || match kind.memory {
        Memory::Pinned => image.measure_host(),
        _ => standing_of(image, kind.device, None),
    })
}
