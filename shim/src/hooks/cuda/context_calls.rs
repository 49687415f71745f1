//! The calls that start and end contexts. One that ends takes its objects along, so those that
//! were lost are found first.

use super::cards::{self, Card, Urgency};
use super::contexts::{self, Context};
use super::dispatch::Request;
use super::endings::Ending;
use super::hook::{Effect, Role};
use super::meter::{self, Share};
use super::{device_scan, driver, first_use, green, memory, pools, shutdown};
use crate::record::Kind;
use crate::record::registry::{self, Change, Object, Space};
use crate::{hooks, scan};
use core::sync::atomic::Ordering::*;
use gpuleak_format::{Memory, Site};

pub fn start(request: &Request) -> Option<()> {
    let (device, effect) = (request.arg(Role::Device)? as u32, request.hook.effect);
    let primary = effect != Effect::CreateContext;
    let fresh = !primary || !driver::primary_is_active(device)?;
    let before = cards::get(device).filter(|_| fresh).map(Card::before_context);
    let kind = Kind { device: device as i16, ..request.kind(Memory::Handle, None) };
    let Some(returned) = request.returned(Role::Out) else { return memory::refused(request, kind, 0) };
    let handle = if effect == Effect::CreateGreen { driver::retained_primary(device)? } else { returned };
    let context = contexts::of(handle, device)?;
    if primary {
        context.uses.fetch_add(1, SeqCst);
        context.card.primary.store(context.number, Release);
    } else {
        context.uses.store(1, SeqCst);
    }
    if fresh || !context.life.goes_on() {
        context.life.start();
    }
    if effect == Effect::CreateGreen {
        green::started(returned, context);
    }
    let before = before?;
    let stamp =
        request.site(&mut *hooks::enter()?, kind.with(if primary { Site::PRIMARY_CONTEXT } else { 0 }))?;
    // Threads that race to start the primary context all measure the same thing.
    let cost = context.card.cost_of_context(before);
    context.account.set(Share::Context, cost.unwrap_or(0) as i64);
    cost.and_then(|cost| meter::note_cost(stamp, cost as i64));
    hooks::enter()?.add(Space::Handle, Object { context: context.number, ..Object::new(handle, 0, stamp) });
    shutdown::watch();
    context.card.read(Urgency::Now)
}

/// Attaching to a primary context, like detaching from it, has no bearing on its life.
pub fn attach(request: &Request) -> Option<()> {
    request.succeeded()?;
    contexts::current().filter(|context| !context.is_primary())?.uses.fetch_add(1, SeqCst);
    Some(())
}

pub fn end(request: &Request) -> Option<()> {
    let (effect, subject) = (request.hook.effect, request.arg(Role::Subject).unwrap_or(0));
    let green = green::find(subject).filter(|_| effect == Effect::DestroyGreen);
    let context = match request.arg(Role::Device).map(|device| device as u32) {
        Some(device) if driver::primary_is_active(device).is_none() => return shutdown::runtime_ends(),
        Some(device) => cards::get(device).and_then(contexts::primary_of),
        None if effect == Effect::DestroyGreen => green.and_then(green::Green::primary),
        None => contexts::with_handle(subject).filter(|context| !context.is_primary()),
    };
    let outright = matches!(effect, Effect::DestroyContext | Effect::ResetPrimary);
    let lost = context.filter(|context| outright || context.uses.load(SeqCst) <= 1).and_then(|context| {
        pools::refresh(context.card);
        let snapshot = device_scan::snapshot(request.entry(), request.registers(), Some(context))?;
        scan::before_teardown(&mut *hooks::enter()?, request.registers(), context.number, &snapshot)
    });

    let ending = Ending::begin();
    request.succeeded()?;
    green.inspect(|green| green.end(request.sequence));
    let context = context.filter(|context| outright || gives_up_last_use(context))?;
    context.life.end(request.sequence).inspect(|()| context.account.clear());
    context.card.last_teardown.store(registry::next_sequence(), SeqCst);
    drop(ending);

    first_use::forget_all();
    let mut recorder = hooks::enter()?;
    lost.and_then(|lost| lost.confirm(recorder.image));
    recorder.change(Change::EndContext { context: context.number, sequence: request.sequence });
    drop(recorder);
    context.card.read(Urgency::Now)
}

fn gives_up_last_use(context: &Context) -> bool {
    let before = context.uses.fetch_update(SeqCst, SeqCst, |uses| uses.checked_sub(1));
    match context.is_primary() {
        // Something that no hook saw may hold it too.
        true => driver::primary_is_active(context.card.ordinal) == Some(false),
        false => before == Ok(1),
    }
}
