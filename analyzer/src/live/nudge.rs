//! The signal that wakes an idle process. It names the system call that it will interrupt, so that
//! the shim can make that call again and the program sees no `EINTR`.

use std::fs;

use gpuleak_format::{Nudge, SIGNAL};

/// The threads that can take a signal.
pub fn threads(pid: i32) -> impl Iterator<Item = i32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(move |&thread| {
        status(pid, thread, "State:").is_some_and(|state| !state.starts_with(['Z', 'X']))
    })
}

fn status(pid: i32, thread: i32, field: &str) -> Option<String> {
    let text = fs::read(format!("/proc/{pid}/task/{thread}/status")).ok()?;
    Some(String::from_utf8_lossy(&text).lines().find_map(|line| line.strip_prefix(field))?.trim().to_owned())
}

fn has_signal(pid: i32, thread: i32, set: &str) -> bool {
    let bits = status(pid, thread, set).and_then(|bits| u64::from_str_radix(&bits, 16).ok());
    bits.is_some_and(|bits| bits & 1 << (SIGNAL - 1) != 0)
}

/// A signal would make such a call return with part of its work done.
fn is_writing(pid: i32, thread: i32) -> bool {
    let text = fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")).unwrap_or_default();
    let call = text.split(' ').next().and_then(|call| call.parse().ok());
    matches!(call, Some(libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg))
}

/// `None` where the kernel keeps that to the thread's debuggers.
fn doing(pid: i32, thread: i32) -> Option<Nudge> {
    let text = fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")).ok()?;
    let fields: Vec<&str> = text.split_whitespace().collect();
    let waiting = || {
        Some((
            fields.first()?.parse().ok()?,
            usize::from_str_radix(fields.get(7)?.strip_prefix("0x")?, 16).ok()?,
        ))
    };
    Some(waiting().map_or(Nudge::BLIND, |(call, stack)| Nudge::interrupting(call, stack)))
}

/// Whether it was sent. Without `insist`, it isn't if the call that it would interrupt is hidden.
pub fn send(pid: i32, insist: bool) -> bool {
    // Without a handler the signal would end the process.
    let willing = |&thread: &i32| has_signal(pid, thread, "SigCgt:") && !has_signal(pid, thread, "SigBlk:");
    let Some(thread) = threads(pid).filter(willing).find(|&thread| !is_writing(pid, thread)) else {
        return false;
    };
    let Some(nudge) = doing(pid, thread).or(insist.then_some(Nudge::BLIND)) else { return false };
    // A `siginfo_t`: the signal, its code, the sender and the value.
    let mut info = [0u64; 16];
    (info[0], info[1], info[2], info[3]) =
        (SIGNAL as u64, libc::SI_QUEUE as u32 as u64, std::process::id().into(), nudge.0.into());
    // SAFETY: the kernel reads the 128 bytes of `info`.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, thread, SIGNAL, info.as_ptr()) == 0 }
}
