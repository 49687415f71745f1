//! Sending `SIGTERM` to this process, and dying of it.

use super::signal::{self, Action, bit};
use super::{call, sandbox, task};
use libc::SIGTERM;

const SET: u64 = bit(SIGTERM);

/// Whether the calling thread blocks it.
pub fn is_blocked() -> bool {
    let mut set = 0u64;
    // SAFETY: the kernel writes one set.
    let _ =
        unsafe { call(libc::SYS_rt_sigprocmask, [libc::SIG_BLOCK as usize, 0, &raw mut set as usize, 8]) };
    set & SET != 0
}

/// Whether it waits for a thread to take it. The calling thread must block it.
pub fn is_pending() -> bool {
    signal::pending() & SET != 0
}

pub fn own_group() -> Option<i32> {
    // SAFETY: takes no pointer.
    unsafe { call(libc::SYS_getpgid, [0]) }.ok().map(|group| group as i32)
}

/// Has the kernel send it once, after this long.
pub fn send_after(nanoseconds: u32) -> Option<()> {
    // A `struct sigevent` has a value, the signal, and 0 for `SIGEV_SIGNAL`.
    let event = [0, SIGTERM as u64, 0, 0, 0, 0, 0, 0];
    let (mut timer, times) = (0i32, [0, 0, 0, u64::from(nanoseconds)]);
    let clock = libc::CLOCK_MONOTONIC as usize;
    // SAFETY: the kernel reads the event and the times, and writes the timer's id.
    unsafe {
        call(libc::SYS_timer_create, [clock, event.as_ptr() as usize, &raw mut timer as usize]).ok()?;
        call(libc::SYS_timer_settime, [timer as usize, 0, times.as_ptr() as usize, 0]).ok().map(drop)
    }
}

/// Whether the program's seccomp filters allow a handler to be set, and [`die`] to work.
#[inline(never)]
pub fn may_die() -> bool {
    let (pid, number) = (task::pid() as usize, SIGTERM as usize);
    let needed = [
        (libc::SYS_rt_sigaction, [number, 0, 8, 8, 0, 0]),
        (libc::SYS_rt_sigaction, [number, 8, 0, 8, 0, 0]),
        (libc::SYS_rt_sigprocmask, [libc::SIG_UNBLOCK as usize, 8, 0, 8, 0, 0]),
        (libc::SYS_tgkill, [pid, task::thread_id() as usize, number, 0, 0, 0]),
    ];
    needed.iter().all(|(number, args)| sandbox::allows(*number, args))
}

pub fn die() -> ! {
    Action::DEFAULT.install(SIGTERM);
    let set = SET;
    // SAFETY: the kernel reads one set.
    unsafe {
        let _ = call(libc::SYS_tgkill, [task::pid() as usize, task::thread_id() as usize, SIGTERM as usize]);
        let _ = call(libc::SYS_rt_sigprocmask, [libc::SIG_UNBLOCK as usize, &raw const set as usize, 0, 8]);
    }
    // Only a debugger can have held the signal back.
    task::exit(128 + SIGTERM)
}
