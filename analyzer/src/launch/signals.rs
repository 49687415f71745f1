//! Lets the program have the signals that were meant for it, and keeps the launcher alive to report.
//!
//! The launcher installs no handler. It blocks these signals and takes them one at a time.

use std::io;
use std::mem::zeroed;
use std::process::{Child, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, sigset_t};

/// A terminal sends these to the program as well.
const FROM_TERMINAL: [c_int; 2] = [SIGINT, SIGQUIT];
const FORWARDED: [c_int; 7] = [SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main`, so only a constructor sees what was inherited.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER_PIPE: extern "C" fn() = {
    extern "C" fn remember() {
        PIPE_WAS_IGNORED.store(is_ignored(SIGPIPE), Ordering::Relaxed);
    }
    remember
};

/// What the launcher inherited.
#[derive(Clone, Copy)]
pub struct Signals {
    mask: sigset_t,
    child_was_ignored: bool,
}

impl Signals {
    pub fn take_over() -> io::Result<Signals> {
        let child_was_ignored = is_ignored(SIGCHLD);
        // While it is ignored, the kernel discards a child's status.
        set_ignored(SIGCHLD, false);
        Ok(Signals { mask: change_mask(libc::SIG_BLOCK, &awaited())?, child_was_ignored })
    }

    /// In the child, puts back what the launcher inherited.
    pub fn restore(&self) -> io::Result<()> {
        set_ignored(SIGCHLD, self.child_was_ignored);
        set_ignored(SIGPIPE, PIPE_WAS_IGNORED.load(Ordering::Relaxed));
        change_mask(libc::SIG_SETMASK, &self.mask).map(drop)
    }

    /// Passes signals on until the child ends. After that, a new Ctrl-C ends the launcher.
    /// `look` runs meanwhile, and says how soon it wants to run again.
    pub fn wait(&self, child: &mut Child, mut look: impl FnMut() -> Duration) -> io::Result<ExitStatus> {
        let pid = child.id() as libc::pid_t;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            let interval = look();
            let (tv_sec, tv_nsec) = (interval.as_secs() as _, interval.subsec_nanos().into());
            // SAFETY: the set is initialised, and the kernel fills `info`, for which zeros are valid.
            // `kill` takes no pointer, and the pid is still the child's, as it has not been reaped.
            unsafe {
                let mut info: libc::siginfo_t = zeroed();
                let signal = libc::sigtimedwait(&awaited(), &mut info, &libc::timespec { tv_sec, tv_nsec });
                let has_it_too = match info.si_code {
                    libc::SI_KERNEL => FROM_TERMINAL.contains(&signal),
                    _ => info.si_pid() == pid,
                };
                if FORWARDED.contains(&signal) && !has_it_too {
                    libc::kill(pid, signal);
                }
            }
        };
        for signal in FROM_TERMINAL.into_iter().filter(|&signal| !is_ignored(signal)) {
            // Ignoring a signal discards one that is pending.
            set_ignored(signal, true);
            set_ignored(signal, false);
        }
        change_mask(libc::SIG_UNBLOCK, &set_of(FROM_TERMINAL))?;
        Ok(status)
    }
}

fn awaited() -> sigset_t {
    set_of(FORWARDED.into_iter().chain([SIGCHLD]))
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: zeros are a valid set, and both calls only write to it.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Gives the mask as it was.
fn change_mask(how: c_int, set: &sigset_t) -> io::Result<sigset_t> {
    let mut before = set_of([]);
    // SAFETY: both point to initialised sets.
    match unsafe { libc::sigprocmask(how, set, &mut before) } {
        0 => Ok(before),
        _ => Err(io::Error::last_os_error()),
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only writes to it.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(signal: c_int, ignored: bool) {
    // SAFETY: zeros are a valid `sigaction`, and neither disposition runs any code.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = if ignored { libc::SIG_IGN } else { libc::SIG_DFL };
        libc::sigaction(signal, &action, null_mut());
    }
}
