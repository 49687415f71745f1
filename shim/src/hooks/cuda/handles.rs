//! Streams, events, graphs, modules and the other objects that have no size of their own.

use super::contexts::Context;
use super::dispatch::Request;
use super::hook::{Effect, Handle, Role};
use super::meter::{self, Share};
use super::{contexts, first_use, graphs, green, memory, pools, variables, video};
use crate::record::registry::{GraphStep, Space};
use gpuleak_format::{Memory, Site};

impl Handle {
    pub fn space(self) -> Space {
        match self {
            Handle::Texture => Space::Texture,
            Handle::Surface => Space::Surface,
            _ => Space::Handle,
        }
    }

    /// `None` for those that cost the card nothing, or whose bytes are traced.
    fn share(self) -> Option<Share> {
        match self {
            Handle::Stream | Handle::Executable | Handle::Decoder | Handle::Encoder => Some(Share::Handles),
            Handle::Module | Handle::Library => Some(Share::Code),
            Handle::Event
            | Handle::Graph
            | Handle::Texture
            | Handle::Surface
            | Handle::Array
            | Handle::Pool
            | Handle::VideoHelper => None,
        }
    }

    fn is_codec(self) -> bool {
        matches!(self, Handle::Decoder | Handle::Encoder)
    }

    /// Makes the real call, and returns what it took from the card.
    fn measure(self, request: &Request, context: Option<&Context>) -> Option<i64> {
        let around = if self.is_codec() { meter::around_slow } else { meter::around };
        around(request, context, self.share()?)
    }
}

pub fn create(request: &Request, what: Handle) -> Option<()> {
    let context = match (what, request.arg(Role::Source)) {
        (Handle::Stream, Some(green)) => green::find(green).and_then(green::Green::primary),
        (Handle::Encoder, _) => video::context_of_encoder(request),
        (Handle::Decoder, _) => video::context_of_decoder(),
        _ => contexts::current(),
    };
    let cost = what.measure(request, context);
    let kind = request.kind(Memory::Handle, context);
    let Some(handle) = request.returned(Role::Out) else { return memory::refused(request, kind, 0) };
    let kind = kind.with(if what.space() == Space::Handle { 0 } else { Site::UNSEARCHABLE });
    let owner = context.filter(|_| !matches!(what, Handle::Library | Handle::Pool | Handle::VideoHelper));
    let stamp = memory::add(request, what.space(), handle, 0, kind, memory::belonging_to(owner, false))?;
    match what {
        Handle::Executable => graphs::instantiated(request.arg(Role::Source)?, handle),
        // The graph of a capture that failed may have had the same handle.
        Handle::Graph if request.hook.effect != Effect::EndCapture => {
            graphs::step(GraphStep::Clear { owner: handle })
        }
        Handle::Module | Handle::Library => _ = variables::loaded(handle),
        _ => {}
    }
    meter::note_cost(stamp, cost?)
}

pub fn destroy(request: &Request, what: Handle) -> Option<()> {
    let handle = request.arg(Role::Subject)?;
    match what {
        Handle::Pool => _ = pools::destroy(request, handle),
        // After the real call, another thread may get the same handle.
        Handle::Graph | Handle::Executable => graphs::step(GraphStep::Clear { owner: handle }),
        Handle::Module | Handle::Library => variables::unloading(handle),
        _ => {}
    }
    if what.share().is_some() {
        let own = what.is_codec().then(|| video::context_of(handle)).flatten();
        what.measure(request, own.or_else(contexts::current));
    }
    memory::release(request, what.space(), Memory::Handle);
    request.succeeded()?;
    if matches!(what, Handle::Module | Handle::Library) {
        first_use::forget_all();
    }
    Some(())
}
