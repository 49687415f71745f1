//! Stops the other threads, and learns their registers.
//!
//! Each gets the [`SIGNAL`], and waits in its handler. A thread that avoids it is left running, with
//! what `/proc` tells of it, and counts as partly seen.

use crate::arch::{Interrupted, Registers, SeenCall};
use crate::record::local::local;
use crate::record::{Image, LeftOut};
use crate::store::arena::{SPARSE, Slot, Zeroed};
use crate::sys::procfs::{self, Waiting};
use crate::sys::signal::{self, bit};
use crate::sys::task;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use gpuleak_format::SIGNAL;

const MOST_THREADS: usize = 32768;
const PATIENCE: u64 = 2_000_000_000;
/// glibc blocks every signal for a moment as it starts or ends a thread.
const PATIENCE_WITH_BLOCKED: u64 = 100_000_000;
const NO_CALL: usize = usize::MAX;

/// The low half of [`OtherThread::state`]. The high half is the round, which keeps a late signal out.
mod state {
    pub const UNASKED: u64 = 0;
    pub const ASKED: u64 = 1;
    pub const STOPPING: u64 = 2;
    pub const STOPPED: u64 = 3;
    pub const GONE: u64 = 4;
    pub const UNREACHABLE: u64 = 5;
}

struct OtherThread {
    state: AtomicU64,
    thread: AtomicU32,
    /// The [`SeenCall`] that the thread was waiting in, and its stack pointer there.
    call: [AtomicUsize; 3],
    call_stack: AtomicUsize,
    interrupted: AtomicUsize,
    /// It was reallocating a block when it was asked to stop, and so went on.
    was_moving: AtomicBool,
    moved_from: [AtomicUsize; 2],
}

// SAFETY: it is integers.
unsafe impl Zeroed for OtherThread {}

static OTHERS: Slot<[OtherThread; MOST_THREADS]> = Slot::new();
/// Odd while threads have to wait. Scans hold the registry, so there is one at a time.
static ROUND: AtomicU32 = AtomicU32::new(0);

pub struct World {
    registers: Registers,
    others: &'static [OtherThread],
    /// It ends before the others are woken. One of them often takes this thread's processor, and does real work.
    left_out: Option<LeftOut<'static>>,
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

impl OtherThread {
    fn state(&self) -> u64 {
        self.state.load(SeqCst) & u64::from(u32::MAX)
    }

    fn advance(&self, round: u32, from: u64, to: u64) -> bool {
        let round = u64::from(round) << 32;
        self.state.compare_exchange(round | from, round | to, SeqCst, SeqCst).is_ok()
    }

    /// Does what is next for this thread, and says whether it is settled.
    fn try_to_stop(&self, pid: u32, round: u32, number: usize, waited: u64, resumes: bool) -> bool {
        let (thread, now) = (self.thread.load(Relaxed), self.state());
        if now == state::STOPPING || now >= state::STOPPED {
            return now != state::STOPPING;
        }
        if task::thread_is_gone(pid, thread) || procfs::thread_is_over(thread) {
            return self.advance(round, now, state::GONE);
        }
        if self.was_moving.load(Relaxed) && waited > PATIENCE_WITH_BLOCKED {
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
            let seen =
                waiting.map_or([NO_CALL; 3], |Waiting { number, args: [first, others @ ..], .. }| {
                    [number, first, others.into_iter().fold(0, usize::wrapping_add)]
                });
            self.call.iter().zip(seen).for_each(|(place, word)| place.store(word, Relaxed));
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
    pub fn stop(image: &'static Image, registers: Registers, resumes: bool) -> Option<World> {
        let _no_exec = image.turn_to_stop_or_exec();
        // A thread that is moving a block may be waiting for a lock of the allocator's that a
        // stopped one holds. Then all are let go, and asked again.
        let mut limits = (0..5).map(|attempt| 2_000_000 << attempt).chain([u64::MAX]);
        limits.find_map(|limit| Self::try_to_stop(image, registers, resumes, limit))
    }

    fn try_to_stop(
        image: &'static Image,
        registers: Registers,
        resumes: bool,
        limit_for_movers: u64,
    ) -> Option<World> {
        let others = SPARSE.get_or_zeroed(&OTHERS)?;
        let round = ROUND.load(SeqCst).wrapping_add(1) | 1;
        ROUND.store(round, SeqCst);
        let mut world = World { registers, others: &[], left_out: Some(image.checkpoints.work.leave_out()) };
        let (pid, own) = (image.pid, task::thread_id());
        // A thread may start another before it stops, so look until there is no new one.
        loop {
            let (before, mut count) = (world.others.len(), world.others.len());
            procfs::each_thread(|thread| {
                let new =
                    thread != own && !world.others.iter().any(|other| other.thread.load(Relaxed) == thread);
                if let Some(other) = others.get(count).filter(|_| new) {
                    other.thread.store(thread, Relaxed);
                    other.was_moving.store(false, Relaxed);
                    other.state.store(u64::from(round) << 32 | state::UNASKED, SeqCst);
                    count += 1;
                }
            })?;
            world.others = others.get(..count)?;
            if count == before {
                return Some(world);
            }
            (image.supervisor.before_stopping_threads)();
            let started = task::now();
            let outcome = task::retry_for(2 * PATIENCE, || {
                let waited = task::now() - started;
                let unsettled = world
                    .others
                    .iter()
                    .enumerate()
                    .filter(|(number, other)| !other.try_to_stop(pid, round, *number, waited, resumes));
                let (count, movers) = unsettled.fold((0, false), |(count, movers), (_, other)| {
                    (count + 1, movers || other.was_moving.load(Relaxed))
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
        let others = self.others.iter().filter(|other| other.state() != state::GONE).map(|other| {
            let thread = other.thread.load(Relaxed);
            let view = match other.state() {
                state::STOPPED => {
                    // SAFETY: the thread waits in the handler that was given this, until `self` is dropped.
                    View::Stopped(unsafe { &*(other.interrupted.load(Relaxed) as *const Interrupted) })
                }
                _ => procfs::waiting(thread).map_or(View::Unseen, View::Waiting),
            };
            (thread, view)
        });
        core::iter::once((task::thread_id(), View::Own(self.registers))).chain(others)
    }

    /// The old places of blocks whose threads could not finish moving them, and those threads.
    pub fn blocks_on_the_move(&self) -> impl Iterator<Item = (u32, [usize; 2])> {
        let stuck = self
            .others
            .iter()
            .filter(|other| other.state() == state::UNREACHABLE && other.was_moving.load(Relaxed));
        stuck.map(|other| {
            (other.thread.load(Relaxed), other.moved_from.each_ref().map(|end| end.load(Relaxed)))
        })
    }

    pub fn partly_seen(&self) -> usize {
        self.others.iter().filter(|other| !matches!(other.state(), state::STOPPED | state::GONE)).count()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.left_out = None;
        ROUND.fetch_add(1, SeqCst);
        task::wake_all(&ROUND);
    }
}

/// A thread's part of a stop, in the handler of the signal that came with `value`. Returns the system
/// call that the signal cut short, if that is known.
pub fn wait_if_asked(value: u64, interrupted: &mut Interrupted) -> Option<SeenCall> {
    let (round, other) = ((value >> 32) as u32, OTHERS.get()?.get(value as u32 as usize)?);
    other.advance(round, state::ASKED, state::STOPPING).then_some(())?;
    let [number, first_argument, sum] = other.call.each_ref().map(|word| word.load(Relaxed));
    let is_known = number != NO_CALL && other.call_stack.load(Relaxed) == interrupted.stack();
    if local().moving.get() {
        other
            .moved_from
            .iter()
            .zip(local().moved_from.get())
            .for_each(|(place, end)| place.store(end, Relaxed));
        other.was_moving.store(true, Relaxed);
        other.advance(round, state::STOPPING, state::UNASKED);
    } else {
        other.interrupted.store(core::ptr::from_mut(interrupted) as usize, Relaxed);
        other.advance(round, state::STOPPING, state::STOPPED);
        while ROUND.load(SeqCst) == round {
            task::wait(&ROUND, round, u32::MAX.into());
        }
    }
    is_known.then_some(SeenCall { number, first_argument, sum })
}
