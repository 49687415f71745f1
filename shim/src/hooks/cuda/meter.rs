//! Measures how much of the card's memory a call takes or gives back.
//!
//! The driver's figure is quick, but is the whole card's, so other processes and threads show in it.
//! A change is therefore held to what the call can have caused, or to what NVML confirms.

use super::contexts::{self, Context};
use super::dispatch::Request;
use crate::process::image;
use crate::record::Stamp;
use crate::trace::field;
use core::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// The driver takes the card's memory in pages of this size.
const GPU_PAGE: i64 = 2 << 20;

#[derive(Clone, Copy)]
pub enum Share {
    Context,
    Code,
    Handles,
    /// Allocations, with their rounding.
    Memory,
}

/// A context's measured bytes.
#[derive(Default)]
pub struct Account([AtomicI64; 4]);

impl Account {
    pub fn get(&self, share: Share) -> i64 {
        self.0[share as usize].load(Relaxed)
    }

    pub fn set(&self, share: Share, bytes: i64) {
        self.0[share as usize].store(bytes, Relaxed);
    }

    fn add(&self, share: Share, bytes: i64) {
        self.0[share as usize].fetch_add(bytes, Relaxed);
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|share| share.store(0, Relaxed));
    }
}

/// Makes the real call, and returns by how much the card's free memory fell.
fn loss(request: &Request, context: &Context) -> Option<i64> {
    // A runtime call has been made already.
    let (before, _) = contexts::free_and_total(context.card).filter(|_| !request.hook.is_runtime())?;
    request.succeeded()?;
    Some(before as i64 - contexts::free_and_total(context.card)?.0 as i64)
}

/// Makes the real call, and charges `share` with what it took or gave back.
pub fn around(request: &Request, context: Option<&Context>, share: Share) -> Option<i64> {
    let context = context?;
    Some(charge(context, share, loss(request, context)?))
}

/// The same for a call that takes far longer than a question to NVML, whose figure no other process moves.
pub fn around_slow(request: &Request, context: Option<&Context>, share: Share) -> Option<i64> {
    let context = context?;
    let (before, on_card) = (context.card.unexplained(), loss(request, context));
    request.succeeded()?;
    let own = before.and_then(|before| Some(context.card.unexplained()? - before));
    Some(charge(context, share, own.or(on_card)?))
}

/// The same for a call that may change what the card reserves for graphs' memory, which is no handle's.
pub fn around_graphs(request: &Request, context: Option<&Context>) -> Option<()> {
    let context = context?;
    let (before, bytes) = (context.card.refresh_graph_reserve(), loss(request, context));
    request.succeeded()?;
    let reserved = context.card.refresh_graph_reserve() as i64 - before as i64;
    charge(context, Share::Handles, bytes? - reserved);
    context.card.changed();
    Some(())
}

fn charge(context: &Context, share: Share, mut bytes: i64) -> i64 {
    if bytes != 0 {
        if let Some(unexplained) = context.card.unexplained() {
            bytes = if bytes > 0 { bytes.min(unexplained.max(0)) } else { bytes.max(unexplained.min(0)) };
        }
        context.account.add(share, bytes);
        context.card.changed();
    }
    bytes
}

/// The same for a call that allocates about `bytes`, or frees if that is negative.
pub fn around_memory(
    request: &Request,
    context: Option<&Context>,
    bytes: impl FnOnce() -> i64,
) -> Option<()> {
    let context = context?;
    let (measured, bytes) = (loss(request, context), bytes());
    request.succeeded()?;
    // A block takes whole pages, and shares its last one if it leaves enough of that free.
    let (size, sign) = (bytes.saturating_abs(), if bytes < 0 { -1 } else { 1 });
    let possible = size / GPU_PAGE * GPU_PAGE..=(size + GPU_PAGE - 1) / GPU_PAGE * GPU_PAGE;
    let usual = if size <= GPU_PAGE / 2 { size } else { *possible.end() };
    let taken =
        measured.map(|measured| measured * sign).filter(|taken| possible.contains(taken)).unwrap_or(usual);
    context.account.add(Share::Memory, taken * sign);
    Some(())
}

/// Adds one creation, which took `bytes`, to a site's cost.
pub fn note_cost(stamp: Stamp, bytes: i64) -> Option<()> {
    add_to_cost(stamp, bytes)?;
    let cost = image::current()?.cost_of(stamp)?;
    field!(cost, calls).fetch_add(1, Relaxed);
    Some(())
}

/// For what a handle takes after its creation.
pub fn add_to_cost(stamp: Stamp, bytes: i64) -> Option<()> {
    let cost = image::current()?.cost_of(stamp)?;
    field!(cost, bytes).fetch_add(bytes.max(0) as u64, Relaxed);
    Some(())
}
