//! Stops the other threads, and learns their registers.
//!
//! Each gets the [`SIGNAL`], and waits in its handler. A thread that avoids it is left running, with
//! what `/proc` tells of it, and counts as partly seen.

use crate::arch::{Interrupted, Registers};
use crate::local;
use crate::record::Image;
use crate::store::arena::{SPARSE, Slot, Zeroed};
use crate::sys::procfs::{self, Waiting};
use crate::sys::signal::{self, Action, Info, bit};
use crate::sys::task;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use gpuleak_format::{Nudge, SIGNAL};

const MOST_THREADS: usize = 32768;
const PATIENCE: u64 = 2_000_000_000;
/// glibc blocks every signal for a moment as it starts or ends a thread.
const PATIENCE_WITH_BLOCKED: u64 = 100_000_000;
const NO_CALL: usize = usize::MAX;

/// The low half of [`Seat::state`]. The high half is the round, which keeps a late signal out.
mod state {
    pub const UNASKED: u64 = 0;
    pub const ASKED: u64 = 1;
    pub const SITTING_DOWN: u64 = 2;
    pub const STOPPED: u64 = 3;
    pub const GONE: u64 = 4;
    pub const UNREACHABLE: u64 = 5;
}

struct Seat {
    state: AtomicU64,
    thread: AtomicU32,
    /// The system call that the thread was waiting in, and its stack pointer there.
    call: AtomicUsize,
    call_stack: AtomicUsize,
    interrupted: AtomicUsize,
    /// It was moving a block when it was asked, and went on.
    excused: AtomicBool,
    moved_from: [AtomicUsize; 2],
}

// SAFETY: it is integers.
unsafe impl Zeroed for Seat {}

static SEATS: Slot<[Seat; MOST_THREADS]> = Slot::new();
/// Odd while threads have to wait. Scans hold the ledger, so there is one at a time.
static ROUND: AtomicU32 = AtomicU32::new(0);
/// glibc's handler.
static PREVIOUS: AtomicUsize = AtomicUsize::new(0);

pub struct World {
    registers: Registers,
    seats: &'static [Seat],
}

pub enum View {
    Own(Registers),
    Stopped(&'static Interrupted),
    Waiting(Waiting),
    Unseen,
}

impl View {
    /// The lowest address of its stack that is in use.
    pub fn live_stack(&self) -> Option<usize> {
        match self {
            View::Own(registers) => Some(registers.stack),
            View::Stopped(interrupted) => Some(interrupted.live_stack()),
            View::Waiting(waiting) => Some(waiting.stack),
            View::Unseen => None,
        }
    }

    pub fn each_register(&self, visit: impl FnMut(usize)) {
        match self {
            View::Own(own) => own.saved.iter().chain(own.others).copied().chain([own.stack]).for_each(visit),
            View::Stopped(interrupted) => interrupted.registers().for_each(visit),
            View::Waiting(waiting) => waiting.args.into_iter().chain([waiting.stack]).for_each(visit),
            View::Unseen => {}
        }
    }
}

impl Seat {
    fn state(&self) -> u64 {
        self.state.load(SeqCst) & u64::from(u32::MAX)
    }

    fn advance(&self, round: u32, from: u64, to: u64) -> bool {
        let round = u64::from(round) << 32;
        self.state.compare_exchange(round | from, round | to, SeqCst, SeqCst).is_ok()
    }

    /// Does what is next for this thread, and says whether it is settled.
    fn attend(&self, pid: u32, round: u32, number: usize, waited: u64, resumes: bool) -> bool {
        let (thread, now) = (self.thread.load(Relaxed), self.state());
        if now == state::SITTING_DOWN || now >= state::STOPPED {
            return now != state::SITTING_DOWN;
        }
        if task::thread_is_gone(pid, thread) || procfs::thread_is_over(thread) {
            return self.advance(round, now, state::GONE);
        }
        if self.excused.load(Relaxed) && waited > PATIENCE_WITH_BLOCKED {
            return self.advance(round, now, state::UNREACHABLE);
        }
        let blocked = now == state::UNASKED
            && procfs::blocked_signals(thread).is_some_and(|set| set & bit(SIGNAL) != 0);
        if waited > if blocked { PATIENCE_WITH_BLOCKED } else { PATIENCE } {
            return self.advance(round, now, state::UNREACHABLE);
        }
        if now == state::UNASKED && !blocked {
            let waiting = procfs::waiting(thread);
            if resumes && waiting.is_some_and(would_stop_short)
                || !super::signal_room::suffices(waiting.map(|waiting| waiting.stack))
            {
                return waited > PATIENCE_WITH_BLOCKED && self.advance(round, now, state::UNREACHABLE);
            }
            self.call.store(waiting.map_or(NO_CALL, |waiting| waiting.number), Relaxed);
            self.call_stack.store(waiting.map_or(0, |waiting| waiting.stack), Relaxed);
            self.advance(round, state::UNASKED, state::ASKED);
            if signal::queue(pid, thread, SIGNAL, u64::from(round) << 32 | number as u64).is_err() {
                self.advance(round, state::ASKED, state::UNASKED);
            }
        }
        false
    }
}

/// Whether a signal would make the call return with part of its work done, which can't be repaired.
fn would_stop_short(waiting: Waiting) -> bool {
    let waits_for_all = |flags: usize| flags & libc::MSG_WAITALL as usize != 0;
    match waiting.number as i64 {
        libc::SYS_write
        | libc::SYS_writev
        | libc::SYS_sendto
        | libc::SYS_sendmsg
        | libc::SYS_sendfile
        | libc::SYS_splice => true,
        libc::SYS_recvfrom => waits_for_all(waiting.args[3]),
        libc::SYS_recvmsg => waits_for_all(waiting.args[2]),
        _ => false,
    }
}

impl World {
    /// `registers` are the calling thread's. `resumes` says that the others will run again.
    pub fn stop(pid: u32, registers: Registers, resumes: bool) -> Option<World> {
        let _no_exec = Image::current().and_then(Image::turn_to_stop_or_exec);
        // A thread that is moving a block may be waiting for a lock of the allocator's that a
        // stopped one holds. Then all are let go, and asked again.
        let mut limits = (0..5).map(|attempt| 2_000_000 << attempt).chain([u64::MAX]);
        limits.find_map(|limit| Self::try_to_stop(pid, registers, resumes, limit))
    }

    fn try_to_stop(pid: u32, registers: Registers, resumes: bool, limit_for_movers: u64) -> Option<World> {
        let seats = SPARSE.get_or_zeroed(&SEATS)?;
        let round = ROUND.load(SeqCst).wrapping_add(1) | 1;
        ROUND.store(round, SeqCst);
        let mut world = World { registers, seats: &[] };
        let own = task::thread_id();
        // A thread may start another before it stops, so look until there is no new one.
        loop {
            let (before, mut count) = (world.seats.len(), world.seats.len());
            procfs::each_thread(|thread| {
                let new =
                    thread != own && !world.seats.iter().any(|seat| seat.thread.load(Relaxed) == thread);
                if let Some(seat) = seats.get(count).filter(|_| new) {
                    seat.thread.store(thread, Relaxed);
                    seat.excused.store(false, Relaxed);
                    seat.state.store(u64::from(round) << 32 | state::UNASKED, SeqCst);
                    count += 1;
                }
            })?;
            world.seats = seats.get(..count)?;
            if count == before {
                return Some(world);
            }
            install_handler();
            let started = task::now();
            let outcome = task::patiently(2 * PATIENCE, || {
                let waited = task::now() - started;
                let unsettled = world
                    .seats
                    .iter()
                    .enumerate()
                    .filter(|(number, seat)| !seat.attend(pid, round, *number, waited, resumes));
                let (count, movers) = unsettled.fold((0, false), |(count, movers), (_, seat)| {
                    (count + 1, movers || seat.excused.load(Relaxed))
                });
                (count == 0 || (movers && waited > limit_for_movers)).then_some(count == 0)
            });
            if outcome == Some(false) {
                return None;
            }
            // One that can't be stopped could go on starting threads for ever.
            if before != 0 && world.partly_seen() != 0 {
                return Some(world);
            }
        }
    }

    pub fn threads(&self) -> impl Iterator<Item = (u32, View)> {
        let others = self.seats.iter().filter(|seat| seat.state() != state::GONE).map(|seat| {
            let thread = seat.thread.load(Relaxed);
            let view = match seat.state() {
                state::STOPPED => {
                    // SAFETY: the thread waits in the handler that was given this, until `self` is dropped.
                    View::Stopped(unsafe { &*(seat.interrupted.load(Relaxed) as *const Interrupted) })
                }
                _ => procfs::waiting(thread).map_or(View::Unseen, View::Waiting),
            };
            (thread, view)
        });
        core::iter::once((task::thread_id(), View::Own(self.registers))).chain(others)
    }

    /// The old places of blocks whose threads could not finish moving them, and those threads.
    pub fn blocks_on_the_move(&self) -> impl Iterator<Item = (u32, [usize; 2])> {
        let stuck =
            self.seats.iter().filter(|seat| seat.state() == state::UNREACHABLE && seat.excused.load(Relaxed));
        stuck.map(|seat| (seat.thread.load(Relaxed), seat.moved_from.each_ref().map(|end| end.load(Relaxed))))
    }

    pub fn partly_seen(&self) -> usize {
        self.seats.iter().filter(|seat| !matches!(seat.state(), state::STOPPED | state::GONE)).count()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        ROUND.fetch_add(1, SeqCst);
        task::wake_all(&ROUND);
    }
}

/// glibc installs its own as it starts the first thread, so this has to follow that.
pub fn install_handler() {
    // Go's stacks are too small for a signal, and its runtime is known by its handler for `SIGURG`.
    // Elsewhere the alternate stack is the one that may be too small.
    let in_go = Action::current(libc::SIGURG).uses_alternate_stack();
    let ours = if in_go { Action::new(on_signal) } else { Action::new(on_signal).on_current_stack() };
    let Some(current) = Action::ask(SIGNAL) else { return };
    if current.handler != ours.handler {
        PREVIOUS.store(current.handler, SeqCst);
    }
    ours.install(SIGNAL);
}

extern "C" fn on_signal(number: i32, info: &Info, interrupted: &mut Interrupted) {
    if info.code != libc::SI_QUEUE {
        if let previous @ 2.. = PREVIOUS.load(SeqCst) {
            // SAFETY: it is glibc's handler, which takes these arguments.
            unsafe { core::mem::transmute::<usize, signal::Handler>(previous)(number, info, interrupted) };
        }
        return;
    }
    let round = (info.value >> 32) as u32;
    let mut call = NO_CALL;
    if round == 0 {
        call = Nudge(info.value as u32).call(interrupted.stack()).unwrap_or(NO_CALL);
        crate::marks::on_nudge();
    } else if let Some(seat) = SEATS.get().and_then(|seats| seats.get(info.value as u32 as usize))
        && seat.advance(round, state::ASKED, state::SITTING_DOWN)
    {
        if seat.call_stack.load(Relaxed) == interrupted.stack() {
            call = seat.call.load(Relaxed);
        }
        if local::get().moving.get() {
            seat.moved_from
                .iter()
                .zip(local::get().moved_from.get())
                .for_each(|(place, end)| place.store(end, Relaxed));
            seat.excused.store(true, Relaxed);
            seat.advance(round, state::SITTING_DOWN, state::UNASKED);
        } else {
            seat.interrupted.store(core::ptr::from_mut(interrupted) as usize, Relaxed);
            seat.advance(round, state::SITTING_DOWN, state::STOPPED);
            while ROUND.load(SeqCst) == round {
                task::wait(&ROUND, round, u32::MAX.into());
            }
        }
    }
    // `poll`, `sleep` and their like fail with `EINTR` after any handler. The program must not see
    // that, unless a signal of its own has come meanwhile.
    if interrupted.call_was_cut_short()
        && signal::pending() & !interrupted.blocked() & !bit(SIGNAL) == 0
        && let Some(call) = interrupted.call_number().or(Some(call).filter(|&call| call != NO_CALL))
    {
        interrupted.repeat_call(call);
    }
}
