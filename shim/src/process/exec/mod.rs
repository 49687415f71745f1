//! The end of an image by `exec`. It is checked for lost blocks first, and goes on if the call fails.

mod target;

pub use target::Form;

use crate::arch::{Call, Outcome, Registers};
use crate::process::sigterm::{self, default_handler};
use crate::process::{self, finish, image};
use crate::record::{self, Image};
use crate::scan;
use crate::store::arena::SPARSE;
use crate::store::side_stack::with_room;
use crate::sys::procfs;
use crate::sys::signal::{Action, Mask};
use crate::trace::field;
use core::sync::atomic::{Ordering::SeqCst, fence};
use gpuleak_format::{Header, SIGNAL, State};

/// A scan takes as long as the parent is large. A forked child that holds less than both of these is
/// only on its way to `exec`.
const FEW_BYTES: u64 = 32 << 10;
const FEW_BLOCKS: u64 = 256;

/// Does what `exec` says, which is the hook's answer to `call`.
///
/// # Safety
/// `call` has this form.
pub unsafe fn around(
    call: &Call,
    form: Form,
    registers: &Registers,
    exec: impl FnOnce() -> Outcome,
) -> Outcome {
    let Some(image) = image::own() else { return exec() };
    sigterm::end_if_taken();
    let (header, count) = (image.trace.header, form.arguments(call));
    let checked = if check(image, call, form, registers) { Header::REPLACED } else { 0 };
    let result = default_handler::removed_during(|| {
        let _no_stop = image.turn_to_stop_or_exec();
        field!(header, flags).fetch_or(checked, SeqCst);
        image.trace.set_state(State::Exec, 0);
        // SAFETY: the outcome is one for this call, which has so many arguments.
        ignoring_nudges(image, || unsafe { exec().carry_out(call, count) })
    });
    field!(header, flags).fetch_and(!checked, SeqCst);
    let _ =
        field!(header, state).compare_exchange(State::Exec as u32, State::Recording as u32, SeqCst, SeqCst);
    Outcome::give(result)
}

/// Whether it has scanned. Its frame is gone before the call is made, which may be on a tiny stack.
#[inline(never)]
fn check(image: &Image, call: &Call, form: Form, registers: &Registers) -> bool {
    let possible = finish::can_scan_here(image);
    let scan = || {
        (possible && !is_brief_child(image) && form.may_succeed(call)).then_some(())?;
        // The arguments may be all that points to the lists.
        let count = form.arguments(call).min(crate::arch::REGISTER_ARGS);
        let others = SPARSE.collect(count, (0..).map(|index| call.arg(index)))?;
        scan::last::before_exec(&mut *process::enter()?, registers.with(others))
    };
    let has_scanned = with_room(scan).is_some();
    with_room(|| (possible && form.may_succeed(call)).then(|| trim(image)));
    has_scanned
}

/// A shell forks a child for each command, whose trace is nearly empty.
fn trim(image: &Image) {
    let (mask, mut threads) = (Mask::block(u64::MAX), 0);
    if procfs::each_thread(|_| threads += 1).is_some()
        && threads == 1
        && mask.is_changed()
        && !record::is_busy()
    {
        image.trace.trim();
    }
}

fn is_brief_child(image: &Image) -> bool {
    // A gauge has bytes, but no objects.
    let totals = image
        .totals
        .site_ranges
        .iter()
        .flat_map(|site_range| site_range.totals())
        .filter(|each| each.objects != 0);
    field!(image.trace.header, flags).load(SeqCst) & Header::FORKED != 0 && {
        let (bytes, blocks) = totals.fold((0, 0), |sum, each| (sum.0 + each.bytes, sum.1 + each.objects));
        bytes < FEW_BYTES && blocks < FEW_BLOCKS
    }
}

/// The analyzer's signal would kill the new program, which has no handler for it yet. The analyzer
/// leaves a request first, and sends none once it sees [`State::Exec`].
fn ignoring_nudges(image: &Image, exec: impl FnOnce() -> usize) -> usize {
    fence(SeqCst);
    let before =
        (field!(image.trace.header, request.asked).load(SeqCst) != 0).then(|| Action::current(SIGNAL));
    if let Some(mut ignored) = before {
        ignored.handler = libc::SIG_IGN;
        ignored.install(SIGNAL);
    }
    let result = exec();
    before.inspect(|before| before.install(SIGNAL));
    result
}
