//! The contexts that are alive, and the one in which the driver can be asked about a card.

use super::cards::{self, Card};
use super::endings::Question;
use super::meter::Account;
use super::{driver, green};
use crate::record::registry;
use crate::store::arena::Slot;
use crate::store::list::List;
use crate::store::map::{Key, Map};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

/// One that gets the handle and the card of an earlier one gets its number too.
pub struct Context {
    pub handle: usize,
    pub number: u32,
    pub card: &'static Card,
    pub account: Account,
    pub life: Life,
    /// A primary context's retains, or another's usage count. It ends when the last is given up.
    pub uses: AtomicU32,
}

/// The sequence number at which a handle came to life, or 0 while it is dead.
#[derive(Default)]
pub struct Life(AtomicU64);

impl Life {
    pub fn start(&self) {
        self.0.store(registry::next_sequence(), SeqCst);
    }

    /// `None` if another thread has been given the same handle since `sequence` was drawn.
    pub fn end(&self, sequence: u64) -> Option<()> {
        self.0.fetch_update(SeqCst, SeqCst, |started| (started < sequence).then_some(0)).ok().map(drop)
    }

    pub fn began_before(&self, sequence: u64) -> bool {
        (1..sequence).contains(&self.0.load(SeqCst))
    }

    pub fn goes_on(&self) -> bool {
        self.0.load(SeqCst) != 0
    }
}

static ALL: List<Context> = List::new();

impl Context {
    pub fn device(&self) -> i16 {
        self.card.ordinal as i16
    }

    pub fn is_primary(&self) -> bool {
        self.card.primary.load(Acquire) == self.number
    }
}

pub fn alive() -> impl Iterator<Item = &'static Context> {
    ALL.iter().filter(|context| context.life.goes_on())
}

pub fn numbered(number: u32) -> Option<&'static Context> {
    alive().find(|context| context.number == number)
}

/// Alive or not. Its handle stays the same from one life to the next.
pub fn primary_of(card: &Card) -> Option<&'static Context> {
    ALL.iter().find(|context| context.number == card.primary.load(Acquire))
}

pub fn of(handle: usize, device: u32) -> Option<&'static Context> {
    static KNOWN: Slot<Map<&'static Context>> = Slot::new();
    static LAST_NUMBER: AtomicU32 = AtomicU32::new(0);
    let add = || {
        let (card, number) = (cards::get(device)?, LAST_NUMBER.fetch_add(1, Relaxed) + 1);
        let (account, life) = (Account::default(), Life::default());
        ALL.push(Context { handle, number, card, account, life, uses: 0.into() })
    };
    let known = KNOWN.get_or_set(|| Map::new(4))?;
    known.get_or_add(Key::of([handle as u64, device.into()]), add).copied()
}

pub fn with_handle(handle: usize) -> Option<&'static Context> {
    alive().find(|context| context.handle == handle)
}

/// The one that owns what the calling thread makes. Under a green context, that is the primary one.
pub fn current() -> Option<&'static Context> {
    let handle = driver::current_context()?;
    with_handle(handle).or_else(|| match green::find(handle) {
        Some(green) => green.primary(),
        None => adopt(handle),
    })
}

/// The thread's context has ended, or no hook saw it start.
#[cold]
fn adopt(handle: usize) -> Option<&'static Context> {
    if let Some(primary) = ALL.iter().find(|context| context.handle == handle && context.is_primary()) {
        return driver::primary_is_active(primary.card.ordinal)?
            .then(|| primary.life.start())
            .and(Some(primary));
    }
    let question = Question::begin()?;
    // The driver names the device of a destroyed context too, but refuses this.
    driver::free_and_total(&question)?;
    let context = of(handle, driver::current_device(&question)?)?;
    if !context.life.goes_on() {
        context.uses.store(1, SeqCst);
        context.life.start();
    }
    Some(context)
}

/// The free and the total bytes of a card, which any context on it can tell.
///
/// That is the thread's own or else the primary one, the only kind that the driver can vouch for
/// without being given its handle.
pub fn free_and_total(card: &Card) -> Option<(u64, u64)> {
    let question = Question::begin()?;
    if let Some(handle) = driver::current_context() {
        let own = match (with_handle(handle), green::find(handle)) {
            // A push would set a destroyed one aside, and the pop would bring it back.
            (None, Some(green)) => Some(green.primary()?),
            (own, _) => own,
        };
        if own.is_some_and(|own| own.card.ordinal == card.ordinal) {
            return driver::free_and_total(&question);
        }
    }
    let primary = primary_of(card).filter(|_| driver::primary_is_active(card.ordinal) == Some(true))?;
    driver::within(&question, primary.handle, || driver::free_and_total(&question))
}
