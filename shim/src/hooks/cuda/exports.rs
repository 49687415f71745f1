//! Virtual memory that is exported to a descriptor, or imported from one.

use super::contexts;
use super::dispatch::{Request, change};
use super::hook::Role;
use super::memory;
use crate::hooks;
use crate::record::registry::{self, Change, DescriptorStep, Registry, Space, VirtualStep};
use crate::sys::descriptor::{self, LAST_TAG};
use crate::sys::task;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use gpuleak_format::{Memory, Site};

/// The other kinds of shareable handle are mere names, and keep nothing alive.
fn is_descriptor(request: &Request) -> bool {
    const POSIX_FILE_DESCRIPTOR: u32 = 1;
    request.arg(Role::Type).is_some_and(|kind| kind as u32 == POSIX_FILE_DESCRIPTOR)
}

/// One that is not in use, if there is any. Processes that swap descriptors start from different ones.
fn new_tag(in_use: u64) -> u8 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let first = task::pid().wrapping_mul(23).wrapping_add(COUNT.fetch_add(1, Relaxed));
    let tag = |step: u32| (first.wrapping_add(step) % u32::from(LAST_TAG)) as u8 + 1;
    let is_free = |tag: &u8| in_use & 1u64.wrapping_shl((*tag).into()) == 0;
    (0..LAST_TAG.into()).map(tag).find(is_free).unwrap_or(tag(0))
}

pub fn export(request: &Request) -> Option<()> {
    request.succeeded().filter(|()| is_descriptor(request))?;
    // SAFETY: the call has just written an `int` there.
    let number = unsafe { (request.arg(Role::Out)? as *const u32).read_unaligned() };
    let mut recorder = hooks::enter()?;
    let tag = descriptor::tag_of(number).or_else(|| {
        let tag = new_tag(recorder.peek_at_registry(Registry::tags_in_use).unwrap_or(0));
        descriptor::set_tag(number, tag).map(|()| tag)
    })?;
    let stamp = request.site(&mut recorder, request.kind(Memory::Device, None).with(Site::UNSEARCHABLE))?;
    let handle = request.arg(Role::Subject)?;
    recorder.change(Change::Descriptor(DescriptorStep::Export { handle, number, tag, stamp }));
    Some(())
}

pub fn import(request: &Request) -> Option<()> {
    let handle = request.returned(Role::Out)?;
    if let Some(number) = request.arg(Role::Subject).filter(|_| is_descriptor(request)).map(|it| it as u32) {
        let mut recorder = hooks::enter()?;
        recorder.check_descriptors();
        let own = recorder.peek_at_registry(|registry| registry.exported_to(number));
        drop(recorder);
        match (own, descriptor::tag_of(number)) {
            (Some(Some(memory)), _) => {
                return change(Change::Virtual(VirtualStep::Import { memory, handle }));
            }
            (Some(None), Some(tag)) => {
                _ = change(Change::Descriptor(DescriptorStep::Receive { number, tag }))
            }
            _ => {}
        }
    }
    let kind = request.kind(Memory::Device, contexts::current()).with(Site::VIEW);
    memory::add(request, Space::Physical, handle, 0, kind, |object| object).map(drop)
}

pub fn check_if_due() -> Option<()> {
    registry::descriptors_are_due().then(check)?
}

pub fn check() -> Option<()> {
    hooks::enter().map(|mut recorder| recorder.check_descriptors())
}
