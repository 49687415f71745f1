//! Contexts. When one ends it takes its objects along, so those that were lost are found first.

use super::cards::{self, Card};
use super::dispatch::Request;
use super::hook::{Effect, Role};
use super::meter::{self, Account, Share};
use super::{driver, memory, pools, shutdown};
use crate::ledger::{Change, Object, Space};
use crate::record::{self, Kind};
use crate::scan;
use crate::store::arena::Slot;
use crate::store::list::List;
use crate::store::map::{Key, Map};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use gpuleak_format::{Memory, Site};

/// One that gets the handle and the card of an earlier one gets its number too.
pub struct Context {
    pub handle: usize,
    pub number: u32,
    pub card: &'static Card,
    pub account: Account,
    alive: AtomicBool,
    /// For a primary context, how many retains are outstanding.
    retains: AtomicU32,
}

static ALL: List<Context> = List::new();

impl Context {
    pub fn device(&self) -> i16 {
        self.card.ordinal as i16
    }
}

pub fn alive() -> impl Iterator<Item = &'static Context> {
    ALL.iter().filter(|context| context.alive.load(Acquire))
}

pub fn numbered(number: u32) -> Option<&'static Context> {
    alive().find(|context| context.number == number)
}

fn of(handle: usize, device: u32) -> Option<&'static Context> {
    static KNOWN: Slot<Map<&'static Context>> = Slot::new();
    static LAST_NUMBER: AtomicU32 = AtomicU32::new(0);
    let add = || {
        let (card, number) = (cards::get(device)?, LAST_NUMBER.fetch_add(1, Relaxed) + 1);
        ALL.push(Context {
            handle,
            number,
            card,
            account: Account::default(),
            alive: false.into(),
            retains: 0.into(),
        })
    };
    let known = KNOWN.get_or_set(|| Map::new(4))?;
    known.get_or_add(Key::of([handle as u64, device.into()]), add).copied()
}

/// The calling thread's. One whose start no hook saw, such as a green context, is met here.
pub fn current() -> Option<&'static Context> {
    of(driver::current_context()?, driver::current_device()?)
        .inspect(|context| context.alive.store(true, Release))
}

pub fn start(request: &Request) -> Option<()> {
    let (device, primary) = (request.arg(Role::Device)? as u32, request.hook.effect == Effect::RetainPrimary);
    let fresh = !primary || !driver::primary_is_active(device)?;
    let before = cards::get(device).filter(|_| fresh).map(Card::before_context);
    let Some(handle) = request.returned(Role::Out) else {
        return memory::refused(
            request,
            Kind { device: device as i16, ..request.kind(Memory::Handle, None) },
            0,
        );
    };
    let context = of(handle, device)?;
    if primary {
        context.retains.fetch_add(1, SeqCst);
        context.card.primary.store(context.number, Release);
    }
    let before = before?;
    let kind = Kind { device: context.device(), ..request.kind(Memory::Handle, None) };
    let stamp =
        request.site(&mut *record::enter()?, kind.with(if primary { Site::PRIMARY_CONTEXT } else { 0 }))?;
    // Threads that race to start the primary context all measure the same thing.
    let cost = context.card.cost_of_context(before, context);
    context.account.set(Share::Context, cost.unwrap_or(0) as i64);
    context.alive.store(true, Release);
    cost.and_then(|cost| meter::note_cost(stamp, cost as i64));
    record::enter()?.add(Space::Handle, Object { context: context.number, ..Object::new(handle, 0, stamp) });
    shutdown::watch();
    context.card.read(Some(context), cards::Urgency::Now)
}

pub fn end(request: &Request) -> Option<()> {
    let effect = request.hook.effect;
    let context = match request.arg(Role::Device).map(|device| device as u32) {
        None => alive().find(|context| Some(context.handle) == request.arg(Role::Subject))?,
        Some(device) if driver::primary_is_active(device).is_none() => return shutdown::runtime_ends(),
        Some(device) => {
            let number = cards::get(device)?.primary.load(Acquire);
            ALL.iter().find(|context| context.number == number)?
        }
    };
    let is_last = effect != Effect::ReleasePrimary || context.retains.load(SeqCst) <= 1;
    let lost = is_last
        .then(|| scan::before_teardown(&mut *record::enter()?, request.registers(), context.number))
        .flatten();
    if is_last {
        pools::forget_defaults(context.card);
    }
    request.succeeded()?;
    if effect == Effect::ReleasePrimary {
        let _ = context.retains.fetch_update(SeqCst, SeqCst, |retains| retains.checked_sub(1));
        // Something that no hook saw may hold it too.
        driver::primary_is_active(context.card.ordinal).filter(|active| !active)?;
    }
    context.alive.store(false, Release);
    context.account.clear();
    meter::forget_uses();
    let mut recorder = record::enter()?;
    lost.and_then(|lost| lost.confirm(recorder.image));
    recorder.change(Change::EndContext { context: context.number, ticket: request.ticket });
    drop(recorder);
    context.card.read(None, cards::Urgency::Now)
}
