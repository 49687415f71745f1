//! Every form of `operator new` and `operator delete`.
//!
//! The standard ones, and those of jemalloc and its like, are `malloc` and `free` until memory
//! runs out. So the shim calls those itself, and knows the family of each block. On failure it
//! jumps to the real operator, which runs the new-handler and throws with no Rust frame in the way.

use super::heap::{allocate, or_no_memory, release, retried_size};
use crate::arch::{Call, Outcome, stub};
use crate::loader;
use crate::loader::real::{self, Real, c_name};
use crate::record::HostApi;
use core::ffi::CStr;
use once_cell::race::OnceNonZeroUsize;

macro_rules! operators {
    ($($name:ident => $action:ident($($argument:expr),*);)*) => {
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];
        $(const _: () = {
            #[cfg_attr(not(test), unsafe(no_mangle))]
            #[unsafe(naked)]
            #[allow(non_snake_case)]
            unsafe extern "C" fn $name() {
                stub!(handler)
            }

            extern "C" fn handler(call: &Call) -> Outcome {
                static NEXT: Operator = Operator { name: c_name!($name), global: OnceNonZeroUsize::new() };
                match real::get() {
                    Some(real) if real.allocator.own_operators => NEXT.function(call).map(Outcome::jump),
                    _ => None,
                }
                .unwrap_or_else(|| $action(call, &NEXT, $($argument),*))
            }
        };)*
    };
}

const ALIGNED: bool = true;
const PLAIN: bool = false;

operators! {
    _Znwm => new(HostApi::New, PLAIN);
    _ZnwmRKSt9nothrow_t => new(HostApi::New, PLAIN);
    _ZnwmSt11align_val_t => new(HostApi::New, ALIGNED);
    _ZnwmSt11align_val_tRKSt9nothrow_t => new(HostApi::New, ALIGNED);
    _Znam => new(HostApi::NewArray, PLAIN);
    _ZnamRKSt9nothrow_t => new(HostApi::NewArray, PLAIN);
    _ZnamSt11align_val_t => new(HostApi::NewArray, ALIGNED);
    _ZnamSt11align_val_tRKSt9nothrow_t => new(HostApi::NewArray, ALIGNED);
    _ZdlPv => delete(HostApi::Delete);
    _ZdlPvm => delete(HostApi::Delete);
    _ZdlPvRKSt9nothrow_t => delete(HostApi::Delete);
    _ZdlPvSt11align_val_t => delete(HostApi::Delete);
    _ZdlPvmSt11align_val_t => delete(HostApi::Delete);
    _ZdlPvSt11align_val_tRKSt9nothrow_t => delete(HostApi::Delete);
    _ZdaPv => delete(HostApi::DeleteArray);
    _ZdaPvm => delete(HostApi::DeleteArray);
    _ZdaPvRKSt9nothrow_t => delete(HostApi::DeleteArray);
    _ZdaPvSt11align_val_t => delete(HostApi::DeleteArray);
    _ZdaPvmSt11align_val_t => delete(HostApi::DeleteArray);
    _ZdaPvSt11align_val_tRKSt9nothrow_t => delete(HostApi::DeleteArray);
}

struct Operator {
    name: &'static CStr,
    global: OnceNonZeroUsize,
}

impl Operator {
    #[cold]
    fn function(&self, call: &Call) -> Option<usize> {
        let find = || loader::initial::get()?.next(self.name).and_then(core::num::NonZero::new);
        let global = self.global.get_or_try_init(|| find().ok_or(()));
        global.ok().map(usize::from).or_else(|| loader::meant_by(call.entry.return_address, self.name))
    }
}

#[inline(always)]
fn new(call: &Call, next: &Operator, api: HostApi, aligned: bool) -> Outcome {
    let size = call.arg(0);
    let request = |real: &Real| {
        let size = size.max(1);
        // SAFETY: requests for a new block.
        or_no_memory(unsafe {
            if aligned { (real.memalign)(call.arg(1), size) } else { (real.malloc)(size) }
        })
    };
    // The C++ runtime passes a failed request from form to form, and at last to `malloc`.
    let retry = size != 0 && retried_size().get() == size;
    let block = if retry { None } else { allocate(call, api, size, request).ok() };
    block.map(Outcome::give).unwrap_or_else(|| {
        let function = next.function(call);
        let to_runtime = real::get()
            .zip(function)
            .is_some_and(|(real, function)| !real.allocator.dedicated.contains(&function));
        retried_size().set(if to_runtime { size } else { 0 });
        function.map_or(Outcome::give(0), Outcome::jump)
    })
}

#[inline(always)]
fn delete(call: &Call, _: &Operator, api: HostApi) -> Outcome {
    release(call, api)
}
