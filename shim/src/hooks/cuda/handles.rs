//! Streams, events, graphs, modules and the other objects that have no size of their own.

use super::dispatch::Request;
use super::hook::{Handle, Role};
use super::meter::{self, Share};
use super::{contexts, first_use, graphs, green, memory, pools};
use crate::record::registry::Space;
use gpuleak_format::{Memory, Site};

impl Handle {
    fn space(self) -> Space {
        match self {
            Handle::Texture => Space::Texture,
            Handle::Surface => Space::Surface,
            _ => Space::Handle,
        }
    }

    /// `None` for those that cost the card nothing, or whose bytes are traced.
    fn share(self) -> Option<Share> {
        match self {
            Handle::Stream | Handle::Executable => Some(Share::Handles),
            Handle::Module | Handle::Library => Some(Share::Code),
            Handle::Event
            | Handle::Graph
            | Handle::Texture
            | Handle::Surface
            | Handle::Array
            | Handle::Pool => None,
        }
    }
}

pub fn create(request: &Request, what: Handle) -> Option<()> {
    let context = match request.arg(Role::Source).filter(|_| what == Handle::Stream) {
        Some(green) => green::find(green).and_then(green::Green::primary),
        None => contexts::current(),
    };
    let cost = what.share().and_then(|share| meter::around(request, context, share));
    let kind = request.kind(Memory::Handle, context);
    let Some(handle) = request.returned(Role::Out) else { return memory::refused(request, kind, 0) };
    let kind = kind.with(if what.space() == Space::Handle { 0 } else { Site::UNSEARCHABLE });
    let owner = context.filter(|_| !matches!(what, Handle::Library | Handle::Pool));
    let stamp = memory::add(request, what.space(), handle, 0, kind, memory::belonging_to(owner, false))?;
    if what == Handle::Executable {
        first_use::forget(handle);
        graphs::instantiated(request.arg(Role::Source)?, handle);
    }
    meter::note_cost(stamp, cost?)
}

pub fn destroy(request: &Request, what: Handle) -> Option<()> {
    let handle = request.arg(Role::Subject)?;
    if what == Handle::Pool {
        pools::destroy(request, handle);
    }
    if let Some(share) = what.share() {
        meter::around(request, contexts::current(), share);
    }
    memory::release(request, what.space(), Memory::Handle);
    request.succeeded()?;
    match what {
        Handle::Graph | Handle::Executable => graphs::destroyed(handle, request.sequence),
        Handle::Module | Handle::Library => first_use::forget_all(),
        _ => {}
    }
    Some(())
}
