//! The calls of CUDA's virtual memory, as steps for the registry. None of it ends with a context.

use super::dispatch::{Request, change};
use super::hook::{Effect, Role};
use super::{cards, contexts, memory};
use crate::record::registry::{Change, Object, Space, VirtualStep};
use crate::record::{Kind, Stamp};
use gpuleak_format::Memory;

/// The start of `CUmemAllocationProp`.
#[derive(zerocopy::FromBytes)]
#[repr(C)]
struct Properties {
    kinds: [u32; 2],
    location: u32,
    id: u32,
}

impl Properties {
    /// `None` for the host's memory.
    fn ordinal(&self) -> Option<u32> {
        const DEVICE: u32 = 1;
        const DEVICE_LOCALITY_DOMAIN: u32 = 6;
        match self.location {
            DEVICE => Some(self.id),
            // The first byte names the device, and the second a part of it.
            DEVICE_LOCALITY_DOMAIN => Some(self.id.to_ne_bytes()[0].into()),
            _ => None,
        }
    }
}

pub fn record(request: &Request) -> Option<()> {
    let (subject, length, sequence) =
        (request.arg(Role::Subject).unwrap_or(0), request.arg(Role::Bytes).unwrap_or(0), request.sequence);
    let release = |step| memory::settle(request, Change::Virtual(step), None, Memory::Device);
    match request.hook.effect {
        Effect::Reserve => {
            let range = Object::new(request.returned(Role::Out)?, length as u64, Stamp::UNCOUNTED);
            change(Change::Add(Space::Reservation, range))
        }
        Effect::CreatePhysical => create(request, length as u64),
        Effect::RetainPhysical => change(Change::Virtual(VirtualStep::Retain {
            address: subject,
            handle: request.returned(Role::Out)?,
        })),
        Effect::Map => {
            request.succeeded()?;
            change(Change::Virtual(VirtualStep::Map {
                address: subject,
                length,
                handle: request.arg(Role::Source)?,
            }))
        }
        Effect::ReleasePhysical => release(VirtualStep::Release { handle: subject, sequence }),
        Effect::Unmap => release(VirtualStep::Unmap { address: subject, length, sequence }),
        _ => None,
    }
}

fn create(request: &Request, bytes: u64) -> Option<()> {
    let (properties, context) = (request.shape::<Properties>()?, contexts::current());
    let ordinal = properties.ordinal();
    let kind = match ordinal {
        Some(ordinal) => Kind { device: ordinal as i16, ..request.kind(Memory::Device, context) },
        None => request.kind(Memory::Pinned, context),
    };
    let Some(handle) = request.returned(Role::Out) else { return memory::refused(request, kind, bytes) };
    memory::add(request, Space::Physical, handle, bytes, kind, |object| Object {
        card: ordinal.map(|ordinal| ordinal as u8),
        ..object
    })?;
    cards::get(ordinal?).map(cards::Card::changed)
}
