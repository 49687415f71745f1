//! Stubs that take the place of a pool's functions in its library's tables.
//!
//! A process may have several builds of one pool, so each stub stands for one function of one build.

use super::{enter, leave, wrap};
use crate::arch::{Call, Passage, ROW_STRIDE, stub_row};
use crate::loader::{self, Library, bindings};
use crate::store::arena::Slot;
use core::sync::atomic::{Ordering::Acquire, fence};

/// What is done around one of a pool's functions, which has at most six integer arguments. The last
/// argument of each handler is the stand-in's `datum`.
pub struct Method {
    /// The pool whose bookkeeping the function is.
    pub bookkeeping: Option<&'static &'static [u8]>,
    pub before: fn(&Call, usize),
    /// It gets the result too.
    pub after: fn(&Call, usize, usize),
}

impl Method {
    pub const fn of(pool: &'static &'static [u8]) -> Method {
        Method { bookkeeping: Some(pool), ..Method::PLAIN }
    }

    pub const PLAIN: Method = Method { bookkeeping: None, before: |_, _| {}, after: |_, _, _| {} };
}

#[derive(Clone, Copy)]
pub struct StandIn {
    pub method: &'static Method,
    pub function: usize,
    pub datum: usize,
    /// Compiled code may compare a virtual function with the address that it imports, and run its own
    /// copy if they are equal. So imports get stubs of their own.
    pub is_import: bool,
}

const COUNT: usize = 128;
static STAND_INS: [Slot<StandIn>; COUNT] = [const { Slot::new() }; COUNT];

impl StandIn {
    pub fn new(method: &'static Method, function: usize) -> Self {
        StandIn { method, function, datum: 0, is_import: false }
    }

    /// The stub's address. `None` once all are taken.
    pub fn address(self) -> Option<usize> {
        let identity = |it: &StandIn| (core::ptr::from_ref(it.method), it.function, it.datum, it.is_import);
        // Another thread has been here before.
        if loader::is_shim(self.function) {
            return Some(self.function);
        }
        let is_ours = |slot: &Slot<_>| slot.get_or_set(|| Some(self)).map(identity) == Some(identity(&self));
        Some(row as *const () as usize + ROW_STRIDE * STAND_INS.iter().position(is_ours)?)
    }

    /// Puts it in the word at `place`, in the data of `library`.
    pub fn put(self, library: &Library, place: usize) -> Option<()> {
        bindings::overwrite(library, place, self.address()?)
    }
}

#[unsafe(naked)]
unsafe extern "C" fn row() {
    stub_row!(shared, 0, COUNT)
}

wrap! { shared => |call| begin(call), end }

fn called(call: &Call) -> Option<&'static StandIn> {
    // With the caller's plain load of the stub's address, this pairs with the store that put it there.
    fence(Acquire);
    STAND_INS.get(call.datum)?.get()
}

fn begin(call: &Call) -> Passage {
    let Some(&StandIn { method, function, datum, .. }) = called(call) else {
        return Passage::untouched(None);
    };
    (method.before)(call, datum);
    method.bookkeeping.map_or(Passage::wrapped(function), |pool| enter(pool, function))
}

extern "C" fn end(call: &Call, result: usize) {
    if let Some(&StandIn { method, datum, .. }) = called(call) {
        method.bookkeeping.inspect(|_| leave());
        (method.after)(call, result, datum);
    }
}
