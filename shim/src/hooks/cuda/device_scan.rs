//! Reads device memory for pointers, just before a context ends or CUDA shuts down.

use super::contexts::{self, Context};
use super::copier::Copier;
use super::driver::{self, Attribute};
use super::endings::Question;
use super::releases::Reading;
use super::{green, variables};
use crate::arch::{Entry, Registers};
use crate::hooks;
use crate::record::local::{Within, local};
use crate::scan::device::{Piece, PieceKind, Snapshot, Survey};
use crate::sys::task;
use crate::unwind::Stack;
use crate::{record, scan};

const MOST_TIME: u64 = 2_000_000_000;
/// For another thread's call that ends a context.
const PATIENCE: u64 = 500_000_000;

/// `None` if nothing of the GPU's is lost even without it. `ending` is the context that the program's
/// call in progress is about to end, and `entry` and `registers` are that call's, or those of `exit`.
pub fn snapshot(entry: &Entry, registers: Registers, ending: Option<&Context>) -> Option<Snapshot> {
    let may_ask = !driver::is_inherited()
        && !record::is_busy()
        && hooks::enter()?.stack(entry).is_some_and(|stack| !stack.has(Stack::INTERRUPTS));
    let reading = may_ask.then(Reading::begin).flatten();
    let image = hooks::recording()?;
    let mut survey = scan::survey_device(&mut *hooks::enter()?, registers, ending.map(|each| each.number))?;
    variables::all().for_each(|piece| survey.add(piece));
    survey.plan();
    if let Some(reading) = reading {
        let read = || driver::during_any_capture(|| read(&reading, &mut survey, ending));
        image.checkpoints.work.leaving_out(|| local().while_within(Within::Cuda, read));
    }
    Some(survey.finish())
}

fn read(reading: &Reading, survey: &mut Survey, ending: Option<&Context>) -> Option<()> {
    let (question, deadline) = (task::retry_for(PATIENCE, Question::begin)?, task::now() + MOST_TIME);
    // A push would set a destroyed green context aside, and the pop would bring it back.
    let current = driver::current_context().filter(|&handle| contexts::with_handle(handle).is_none());
    current.and_then(green::find).is_none_or(|green| green.primary().is_some()).then_some(())?;
    for context in contexts::alive() {
        let is_its = |piece: &Piece| {
            let is_free_to_all = piece.context == 0 && (piece.device < 0 || piece.device == context.device());
            !piece.rest().is_empty() && (piece.context == context.number || is_free_to_all)
        };
        let is_ending = ending.is_some_and(|ending| ending.number == context.number);
        if survey.pieces().iter().any(is_its) && is_alive(&question, context, is_ending, survey.pieces()) {
            driver::within(&question, context.handle, || {
                let mut copier = Copier::new(&question, reading, deadline)?;
                for index in 0..survey.pieces().len() {
                    let piece = *survey.pieces().get(index)?;
                    if is_its(&piece) && is_accessible(&piece, context) {
                        copier.read(survey, index)?;
                    }
                }
                copier.flush(survey)
            });
        }
    }
    Some(())
}

/// Whether the driver confirms it, without being given the handle: a context can end where no hook sees it.
fn is_alive(question: &Question, context: &Context, is_ending: bool, pieces: &[Piece]) -> bool {
    if context.is_primary() {
        return driver::primary_is_active(context.card.ordinal) == Some(true);
    }
    let is_current = || driver::current_context() == Some(context.handle);
    let own = pieces.iter().find(|piece| piece.context == context.number && !piece.rest().is_empty());
    is_ending
        || is_current() && driver::free_and_total(question).is_some()
        || own.and_then(|piece| driver::attribute(piece.rest().start, Attribute::Context))
            == Some(context.handle)
}

fn is_accessible(piece: &Piece, context: &Context) -> bool {
    let rest = piece.rest();
    piece.kind != PieceKind::Placement
        || [rest.start, rest.end - 1]
            .into_iter()
            .all(|address| driver::may_read(context.card.ordinal, address))
}
