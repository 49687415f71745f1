//! The three ways in: the exported names, `dlsym`, and `cuGetProcAddress`.
//!
//! An export has to work out which function its caller meant. The other two have the real function
//! in hand, and give out a thunk that is bound to it.

use super::hook::Hook;
use super::table::{self, COUNT, HOOKS};
use super::{dispatch, endings};
use crate::arch::{Call, Outcome, ROW_STRIDE, stub, stub_row};
use crate::hooks::original;
use crate::loader::{self, Library};
use crate::process::image;
use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering::*, fence};
use gpuleak_format::NoteKind;

/// A process may have this many functions for one name: runtimes of several versions, say.
const THUNKS_PER_HOOK: usize = 8;

static BOUND: [AtomicUsize; COUNT * THUNKS_PER_HOOK] = [const { AtomicUsize::new(0) }; _];

#[unsafe(naked)]
pub unsafe extern "C" fn shared_stub() {
    stub!(on_call, registers)
}

#[unsafe(naked)]
unsafe extern "C" fn thunks() {
    stub_row!(shared_stub, COUNT, COUNT * THUNKS_PER_HOOK)
}

extern "C" fn on_call(call: &Call) -> Outcome {
    // Pairs with the fence in `wrap`. Threads may share a function's address through a plain variable.
    fence(Acquire);
    let (number, function) = match call.datum.checked_sub(COUNT) {
        Some(thunk) => (thunk / THUNKS_PER_HOOK, BOUND.get(thunk).map(|function| function.load(Acquire))),
        None => (call.datum, HOOKS.get(call.datum).and_then(|hook| original::of(call, hook.name))),
    };
    const NOT_INITIALIZED: usize = 3;
    match HOOKS.get(number).zip(function) {
        Some((hook, function)) => dispatch::run(call, hook, function),
        // A weak reference has found the shim's export, and there is no CUDA.
        None => Outcome::give(NOT_INITIALIZED),
    }
}

/// Whether `dlsym` has to wrap what it finds for `name`.
pub fn is_hooked(name: &[u8]) -> bool {
    !name.starts_with(b"nvEnc") && table::find(name).is_some()
}

/// What to give the program in place of `function`, the real one of that name.
pub fn wrap(name: &[u8], function: usize) -> usize {
    let thunk = table::find(name).and_then(|number| {
        let mut slots = BOUND.iter().enumerate().skip(number * THUNKS_PER_HOOK).take(THUNKS_PER_HOOK);
        let slot = slots.find(|(_, slot)| {
            slot.compare_exchange(0, function, AcqRel, Acquire).unwrap_or_else(|old| old) == 0
                || slot.load(Acquire) == function
        });
        if slot.is_none() {
            HOOKS.get(number).into_iter().for_each(goes_unhooked);
        }
        slot
    });
    fence(Release);
    thunk.map_or(function, |(index, _)| thunks as *const () as usize + index * ROW_STRIDE)
}

/// The program gets a function like `hook`'s as it is.
fn goes_unhooked(hook: &Hook) {
    if hook.effect.is_ending() && !hook.is_runtime() {
        endings::lose_track();
    }
}

/// The same for what `cuGetProcAddress` found for `name`. That stands for several functions, with
/// different parameters, so the address has to tell which of the driver's exports it is.
pub fn wrap_entry_point(look_up: usize, name: &CStr, function: usize) -> usize {
    let base = name.to_bytes();
    let is_variant = |hook: &&Hook| {
        let rest = hook.name.to_bytes().strip_prefix(base);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"_"))
    };
    let mut variants = HOOKS.iter().filter(is_variant).peekable();
    if variants.peek().is_none() || function == 0 || loader::is_shim(function) {
        return function;
    }
    let library = Library::holding(function).or(Library::holding(look_up));
    match variants.find(|hook| library.and_then(|library| library.own_symbol(hook.name)) == Some(function)) {
        Some(hook) => wrap(hook.name.to_bytes(), function),
        None => {
            HOOKS.iter().filter(is_variant).for_each(goes_unhooked);
            // The bare name of a function that has later versions is CUDA 3's, with 32-bit pointers.
            if let Some(image) = image::current()
                .filter(|_| library.and_then(|library| library.own_symbol(name)) != Some(function))
            {
                image.trace.note(NoteKind::UnknownEntryPoint, base);
            }
            function
        }
    }
}
