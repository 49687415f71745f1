//! The end of a process: the last checkpoint, the scan, and a word on where the trace is.

use crate::arch::Registers;
use crate::loader::Library;
use crate::process;
use crate::process::sigterm::{self, default_handler};
use crate::record::local::local;
use crate::record::{self, Image};
use crate::scan;
use crate::store::side_stack::with_room;
use crate::store::thread_stack::thread_stack;
use crate::sys::text::Lossy;
use crate::sys::{self, sandbox, signal, task};
use crate::trace::field;
use core::sync::atomic::{AtomicU32, Ordering::*};
use gpuleak_format::{Header, State, Stop};
use libc::SIGTERM;

/// The other threads are stopped for the scan, and never run again. So none of them sees a call
/// cut short, and none goes on for longer than it would have without the shim.
pub fn and_exit(image: &'static Image, registers: Registers, status: i32, before_scan: fn()) -> ! {
    let takes_sigterm = !sys::sigterm::is_blocked();
    let _mask = become_last(image);
    // The thread that the kernel chose for the signal may not have had its turn yet.
    let was_sent = takes_sigterm && sys::sigterm::is_pending() && default_handler::is_in_place();
    // It may call the GPU's driver, so it gets the thread's own stack: that may need more than a side
    // stack has.
    before_scan();
    let terminated = with_room(|| {
        check_at_exit(image, registers);
        let terminated = was_sent || sigterm::was_taken(image);
        if terminated {
            close_trace(image, State::Signal, SIGTERM)
        } else {
            close_trace(image, State::Exit, status)
        };
        Some(terminated)
    });
    if terminated == Some(true) { sys::sigterm::die() } else { task::exit(status) }
}

/// The same for `SIGTERM`, at any point in the program. Without `registers` there is no scan.
pub fn and_die(image: &'static Image, registers: &dyn Fn() -> Option<Registers>) -> ! {
    let _mask = become_last(image);
    with_room(|| {
        let _mask = all_but_stops();
        if let (Some(registers), Some(mut recorder)) = (registers(), process::enter()) {
            scan::last::on_sigterm(&mut recorder, registers);
        }
        close_trace(image, State::Signal, SIGTERM)
    });
    sys::sigterm::die()
}

/// A signal's handler may have interrupted the calling thread in work that a scan has to wait for.
pub fn can_scan_here(image: &Image) -> bool {
    let holds_nothing = || process::enter()?.peek_at_registry(|_| ()).and_then(|()| image.checkpoint());
    let local = local();
    !local.moving.get()
        && !thread_stack().on_side_stack.get()
        && (!record::is_busy() || image.trace.is_stopped() || with_room(holds_nothing).is_some())
}

/// Returns only in the first thread that sets out to end the process.
fn become_last(image: &Image) -> signal::Mask {
    static FINISHING: AtomicU32 = AtomicU32::new(0);
    let mask = all_but_stops();
    // A forked child inherits the word, so it says for which process it was set.
    if FINISHING.swap(image.pid, SeqCst) == image.pid {
        loop {
            task::wait(&FINISHING, image.pid, u32::MAX.into());
        }
    }
    sys::file::File::make_room();
    mask
}

/// Another thread's scan may have to stop this one before it lets go of the registry.
fn all_but_stops() -> signal::Mask {
    signal::Mask::set(!signal::bit(gpuleak_format::SIGNAL))
}

#[inline(never)]
fn check_at_exit(image: &'static Image, registers: Registers) {
    let (_mask, trace) = (all_but_stops(), image.trace);
    note_bypasses(image);
    if let Some(mut recorder) = process::enter() {
        recorder.measure_resident();
        recorder.checkpoint_in_turn();
        if scan::at_exit(&mut recorder, registers).is_none() {
            if !sandbox::permits_scan() {
                trace.stop(Stop::Sandbox, sandbox::FORBIDDEN);
            } else if task::is_limited(libc::RLIMIT_AS) || task::is_limited(libc::RLIMIT_DATA) {
                trace.stop(Stop::Memory, crate::sys::Errno(libc::ENOMEM));
            }
        }
    }
    field!(trace.header, exit_time).store(trace.now(), Relaxed);
}

#[inline(never)]
fn close_trace(image: &'static Image, state: State, status: i32) -> Option<()> {
    let trace = image.trace;
    trace.set_state(state, status & 0xff);
    trace.close();
    // Whoever sent the signal may be waiting for the end, and not reading.
    (state == State::Exit || sys::file::stderr_has_room()).then_some(())?;
    image.unwinder.report_checks();

    let settings = trace.settings;
    if field!(trace.header, flags).load(Relaxed) & Header::MAIN != 0
        && !(settings.report && super::report::print(settings).is_some())
        && (settings.report || !settings.quiet)
    {
        let folder = Lossy(settings.folder());
        let missing =
            if settings.report { "no `gpuleak` was found beside the library or on PATH; " } else { "" };
        settings
            .say(format_args!("{missing}the trace is in {folder}; read it with: gpuleak report {folder}"));
    }
    Some(())
}

/// A forked child leaves this to its parent: the loader's list may be locked in it for good.
fn note_bypasses(image: &Image) {
    if field!(image.trace.header, flags).load(Relaxed) & Header::FORKED == 0 {
        Library::first_where(&mut |library| {
            scan::last::note_if_bypassing(image, library);
            false
        });
    }
}
