//! The signal that wakes an idle process. It names the system call that it will interrupt, so that
//! the shim can make that call again and the program sees no `EINTR`.

use std::fs;

use gpuleak_format::{Nudge, SIGNAL, SignalRoom};
use procfs_core::process::{MMapPath, MemoryMap, MemoryMaps, Stat, Status};

use crate::util::proc;

/// The threads that can take a signal.
pub fn threads(pid: i32) -> impl Iterator<Item = i32> {
    proc::ids(&format!("{pid}/task"))
        .filter(move |&thread| !matches!(state(pid, thread), None | Some('Z' | 'X')))
}

/// The letter that `ps` shows.
pub fn state(pid: i32, thread: i32) -> Option<char> {
    proc::read::<Stat>(format!("{pid}/task/{thread}/stat")).ok().map(|stat| stat.state)
}

/// Whether the signal has a handler, without which it would end the process, and is not blocked.
fn takes_signal(pid: i32, thread: i32) -> bool {
    let status = proc::read::<Status>(format!("{pid}/task/{thread}/status"));
    status.is_ok_and(|status| status.sigcgt & !status.sigblk & 1 << (SIGNAL - 1) != 0)
}

enum Doing {
    /// The kernel keeps that to the thread's debuggers.
    Hidden,
    Running,
    /// The call is -1 if it waits for something else.
    Waiting {
        call: i64,
        stack: u64,
        /// The first, and the sum of the others.
        arguments: [u64; 2],
    },
}

impl Doing {
    /// `procfs_core` refuses the short line of a thread that waits outside any system call.
    fn of(pid: i32, thread: i32) -> Doing {
        let Ok(text) = fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")) else {
            return Doing::Hidden;
        };
        let waiting = || {
            let (call, rest) = text.split_once(' ')?;
            let word = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
            let words: Vec<_> = rest.split_whitespace().map(word).collect::<Option<_>>()?;
            let (arguments, &[stack, _]) = words.split_last_chunk()?;
            let (&first, others) = arguments.split_first().unwrap_or((&0, &[]));
            let arguments = [first, others.iter().copied().fold(0, u64::wrapping_add)];
            Some(Doing::Waiting { call: call.parse().ok()?, stack, arguments })
        };
        waiting().unwrap_or(Doing::Running)
    }

    /// A signal would make such a call return with part of its work done.
    fn is_writing(&self) -> bool {
        matches!(
            self,
            Doing::Waiting {
                call: libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg,
                ..
            }
        )
    }

    fn survives_signal(&self, pid: i32, thread: i32, room: &SignalRoom) -> bool {
        match *self {
            Doing::Waiting { stack, .. } => {
                room.admits(Some(stack)) && is_mapped_below(pid, thread, stack, room.needed)
            }
            _ => room.admits(None),
        }
    }
}

/// Whether that many bytes below `stack` can be written. The first thread's stack grows as needed.
fn is_mapped_below(pid: i32, thread: i32, stack: u64, bytes: u64) -> bool {
    let covers = |map: &MemoryMap| {
        let (start, end) = map.address;
        (start..end).contains(&stack) && (stack - start >= bytes || map.pathname == MMapPath::Stack)
    };
    proc::read::<MemoryMaps>(format!("{pid}/task/{thread}/maps")).is_ok_and(|maps| maps.iter().any(covers))
}

#[derive(PartialEq, Eq)]
pub enum Woken {
    Sent,
    NotNow,
    /// The signal would damage or kill each of the threads that would take it.
    Unsafe,
}

/// Without `insist`, it isn't sent if the call that it would interrupt is hidden.
pub fn send(pid: i32, insist: bool, room: &SignalRoom) -> Woken {
    let mut outcome = Woken::NotNow;
    for thread in threads(pid).filter(|&thread| takes_signal(pid, thread)) {
        let doing = Doing::of(pid, thread);
        let (nudge, arguments) = match doing {
            _ if doing.is_writing() => continue,
            _ if !doing.survives_signal(pid, thread, room) => {
                outcome = Woken::Unsafe;
                continue;
            }
            Doing::Hidden if !insist => return Woken::NotNow,
            Doing::Waiting { call, stack, arguments } => {
                (Nudge::interrupting(call as usize, stack as usize), arguments)
            }
            _ => (Nudge::BLIND, [0; 2]),
        };
        return if queue(pid, thread, nudge, arguments) { Woken::Sent } else { Woken::NotNow };
    }
    outcome
}

fn queue(pid: i32, thread: i32, nudge: Nudge, arguments: [u64; 2]) -> bool {
    // A `siginfo_t`: the signal, its code, the sender, the value and two more words.
    let mut info = [0u64; 16];
    (info[0], info[1], info[2], info[3]) =
        (SIGNAL as u64, libc::SI_QUEUE as u32 as u64, std::process::id().into(), nudge.0.into());
    [info[4], info[5]] = arguments;
    // SAFETY: the kernel reads the 128 bytes of `info`.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, thread, SIGNAL, info.as_ptr()) == 0 }
}
