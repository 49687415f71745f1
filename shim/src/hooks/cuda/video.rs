//! NVDEC's decoders and NVENC's sessions. Their libraries are a part of the driver, and most of what
//! they take from the card shows in no CUDA call. So each is one handle, with a measured cost.

use super::contexts::{self, Context};
use super::dispatch::Request;
use super::hook::{Effect, Role};
use super::meter::{self, Share};
use super::{entry, green};
use crate::hooks;
use crate::record::registry::{Object, Space};

/// The hooked entries of `NV_ENCODE_API_FUNCTION_LIST`, by their word in it. Versions only add to its end.
pub const ENCODER_FUNCTIONS: [(usize, &[u8]); 5] = [
    (1, b"nvEncOpenEncodeSession"),
    (12, b"nvEncInitializeEncoder"),
    (28, b"nvEncDestroyEncoder"),
    (30, b"nvEncOpenEncodeSessionEx"),
    (33, b"nvEncReconfigureEncoder"),
];

/// The start of `NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS`.
#[derive(zerocopy::FromBytes)]
#[repr(C)]
struct Session {
    version: u32,
    device_type: u32,
    device: usize,
}

pub fn wrap_encoder_functions(request: &Request) -> Option<()> {
    request.succeeded()?;
    let list = request.arg(Role::Out)? as *mut usize;
    for (word, name) in ENCODER_FUNCTIONS {
        // SAFETY: the call has just filled the list.
        unsafe {
            if let function @ 1.. = list.add(word).read_unaligned() {
                list.add(word).write_unaligned(entry::wrap(name, function));
            }
        }
    }
    Some(())
}

/// A decoder that is given a lock is made in the lock's context, and the thread needs none.
pub fn context_of_decoder() -> Option<&'static Context> {
    contexts::current().or_else(|| contexts::alive().next().filter(|_| contexts::alive().count() == 1))
}

/// A session names its context, which need not be current. One for OpenGL names none that is known.
pub fn context_of_encoder(request: &Request) -> Option<&'static Context> {
    let device = request.arg(Role::Source).or_else(|| Some(request.shape::<Session>()?.device))?;
    contexts::with_handle(device).or_else(|| green::find(device)?.primary())
}

fn known(handle: usize) -> Option<Object> {
    hooks::enter()?.peek_at_registry(|registry| registry.get(Space::Handle, handle))?
}

pub fn context_of(handle: usize) -> Option<&'static Context> {
    contexts::numbered(known(handle)?.context)
}

/// Adds what a call takes from the card to the cost of the handle that it is about.
pub fn enlarge(request: &Request) -> Option<()> {
    let handle = known(request.arg(Role::Subject)?)?;
    let bytes = meter::around_slow(request, contexts::numbered(handle.context), Share::Handles)?;
    meter::add_to_cost(handle.stamp, bytes)
}

/// Whether a CUDA call that one of these libraries makes during a traced call has to be recorded. What
/// it makes there is a part of the handle. But it may end what it made at other times, or a context.
pub fn matters(effect: Effect, subject: usize) -> bool {
    use Effect::*;
    let space = match effect {
        CreateContext | AttachContext | CreateGreen | RetainPrimary | Unmap => return true,
        _ if effect.is_ending() => return true,
        Free => Space::Memory,
        Unregister => Space::View,
        FreeReservation => Space::Reservation,
        ReleasePhysical => Space::PhysicalHandle,
        Destroy(handle) => handle.space(),
        _ => return false,
    };
    let known =
        hooks::enter().and_then(|mut it| it.peek_at_registry(|registry| registry.get(space, subject)));
    known.is_none_or(|object| object.is_some())
}
