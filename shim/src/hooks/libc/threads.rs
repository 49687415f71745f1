//! Threads: one that nobody joins keeps its stack, and the scan has to know where stacks are.

use crate::arch::{Call, Outcome, peek};
use crate::hooks::{self, export};
use crate::loader::real::{self, Real};
use crate::record::local::{Within, local};
use crate::record::registry::{self, Change, Object, Space};
use crate::record::{Kind, Stamp, owner_flags};
use core::mem::MaybeUninit;
use gpuleak_format::Memory;

export! {
    pthread_create => on_create;
    pthread_join => on_join;
    pthread_tryjoin_np => on_tryjoin;
    pthread_timedjoin_np => on_timedjoin;
    pthread_clockjoin_np => on_clockjoin;
    pthread_detach => on_detach;
}

unsafe extern "C" {
    fn pthread_attr_getdetachstate(attributes: *const libc::pthread_attr_t, state: *mut i32) -> i32;
}

/// The size of the stack that glibc will map (0 if the program brings one), and whether the
/// thread will be detached and its stack guarded.
fn plan(attributes: usize) -> (usize, bool, bool) {
    let mut guard = 0;
    let mut defaults = MaybeUninit::uninit();
    let (mut size, mut state, mut given, mut given_size) = (0, 0, core::ptr::null_mut(), 0);
    // SAFETY: the attributes are the program's or freshly made, and these only read them.
    unsafe {
        libc::pthread_attr_init(defaults.as_mut_ptr());
        let attributes = if attributes == 0 { defaults.as_ptr() } else { attributes as _ };
        libc::pthread_attr_getstacksize(attributes, &mut size);
        libc::pthread_attr_getstack(attributes, &mut given, &mut given_size);
        pthread_attr_getdetachstate(attributes, &mut state);
        libc::pthread_attr_getguardsize(attributes, &mut guard);
    }
    let own_stack = (given as usize).wrapping_add(given_size) != 0;
    (if own_stack { 0 } else { size }, state == libc::PTHREAD_CREATE_DETACHED, !own_stack && guard != 0)
}

extern "C" fn on_create(call: &Call) -> Outcome {
    let Some(real) = real::get() else { return Outcome::give(libc::EAGAIN as usize) };
    let local = local();
    let stamp = hooks::enter().and_then(|mut recorder| {
        let stack = recorder.stack(&call.entry)?;
        let kind = Kind::new(b"pthread_create", Memory::Mapped).with(owner_flags(stack, local.within.get()));
        recorder.site_of(stack, &kind)
    });
    let ((size, detached, guarded), created) = (plan(call.arg(1)), registry::next_sequence());
    if !guarded {
        crate::unwind::own_stack::expect_unguarded_thread();
    }
    // SAFETY: the program's own call, passed on.
    let result =
        local.while_within(Within::ThreadCreation, || unsafe { call.forward_registers(real.pthread_create) });
    crate::process::stop_signal::install();
    if result as i32 == 0
        && let (Some(stamp), Some(mut recorder)) = (stamp, hooks::enter())
        // The new thread may have freed the place of its own id by now.
        && crate::sys::memory::readable(call.arg(0))
    {
        // SAFETY: the word was found readable.
        let key = unsafe { peek(call.arg(0)) };
        let thread = Object {
            extent: size,
            created,
            readable: !stamp.is_opaque(),
            ..Object::new(key, size as u64, stamp)
        };
        recorder
            .add(Space::Thread, if detached { Object { stamp: Stamp::UNCOUNTED, ..thread } } else { thread });
    }
    Outcome::give(result)
}

/// Joining can be cancelled, which unwinds the stack, so it is recorded first and then jumped to.
fn release(call: &Call, function: fn(&Real) -> usize) -> Outcome {
    if let Some(mut recorder) = hooks::enter() {
        recorder.change(Change::ReleaseThread { key: call.arg(0), sequence: registry::next_sequence() });
    }
    real::get().map_or(Outcome::give(libc::ESRCH as usize), |real| Outcome::jump(function(real)))
}

extern "C" fn on_join(call: &Call) -> Outcome {
    release(call, |real| real.pthread_join)
}

extern "C" fn on_tryjoin(call: &Call) -> Outcome {
    release(call, |real| real.pthread_tryjoin_np)
}

extern "C" fn on_timedjoin(call: &Call) -> Outcome {
    release(call, |real| real.pthread_timedjoin_np)
}

extern "C" fn on_clockjoin(call: &Call) -> Outcome {
    release(call, |real| real.pthread_clockjoin_np)
}

extern "C" fn on_detach(call: &Call) -> Outcome {
    release(call, |real| real.pthread_detach)
}
