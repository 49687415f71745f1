//! The terminal's second screen, which is given back however the process ends or stops.

use std::io::{self, Write};
use std::mem::zeroed;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use libc::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, STDIN_FILENO, c_int};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};

/// The second screen, no cursor, and no wrapping: a wide letter can make a line longer than it counts.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &[u8] = b"\x1b[?7h\x1b[?25h\x1b[?1049l";

/// The keyboard's settings as they were found, if it is this process's to read.
static KEYBOARD: OnceLock<Termios> = OnceLock::new();
static TAKEN: AtomicBool = AtomicBool::new(false);

/// There is at most one.
pub struct Screen {
    reads_keys: bool,
}

pub enum Event {
    Due,
    /// The size has changed, or the process was stopped.
    Redraw,
    Quit,
}

impl Screen {
    pub fn take() -> Screen {
        if in_foreground()
            && let Ok(found) = tcgetattr(stdin())
        {
            KEYBOARD.get_or_init(|| found);
        }
        // SAFETY: zeros are a valid `sigaction`, and the calls only fill or read it. The handler makes only
        // calls that are allowed in one.
        unsafe {
            for signal in [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGABRT, SIGTSTP, SIGWINCH] {
                let mut action: libc::sigaction = zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                if action.sa_sigaction != libc::SIG_IGN {
                    (action.sa_sigaction, action.sa_flags) =
                        (on_signal as *const () as usize, libc::SA_RESTART);
                    libc::sigaction(signal, &action, std::ptr::null_mut());
                }
            }
        }
        TAKEN.store(true, SeqCst);
        switch(true);
        Screen { reads_keys: KEYBOARD.get().is_some() }
    }

    pub fn draw(&self, lines: &[String]) -> io::Result<()> {
        // Erasing the whole screen first would flicker.
        let lines: Vec<_> = lines.iter().map(|line| format!("\x1b[K{line}")).collect();
        let mut out = io::stdout().lock();
        out.write_all(format!("\x1b[H{}\x1b[J", lines.join("\n")).as_bytes()).and_then(|()| out.flush())
    }

    pub fn wait(&mut self, until: Instant) -> Event {
        loop {
            let left = until.saturating_duration_since(Instant::now()).try_into().ok();
            let (mut keyboard, mut key) = ([PollFd::from_borrowed_fd(stdin(), PollFlags::IN)], [0u8]);
            let watched = if self.reads_keys && in_foreground() { &mut keyboard[..] } else { &mut [] };
            match poll(watched, left.as_ref()) {
                Ok(0) => return Event::Due,
                Err(_) => return Event::Redraw,
                Ok(_) => self.reads_keys = rustix::io::read(stdin(), &mut key) == Ok(1),
            }
            if key == *b"q" {
                return Event::Quit;
            }
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        switch(false);
        TAKEN.store(false, SeqCst);
    }
}

/// A process in the background would be stopped for touching the keyboard.
fn in_foreground() -> bool {
    // SAFETY: neither call takes a pointer.
    unsafe { libc::tcgetpgrp(STDIN_FILENO) == libc::getpgrp() }
}

/// It makes only system calls, so a signal handler may call it.
fn switch(on: bool) {
    if !TAKEN.load(SeqCst) {
        return;
    }
    // Nothing can be done about a terminal that has gone.
    if let Some(mut settings) = KEYBOARD.get().cloned().filter(|_| in_foreground()) {
        if on {
            settings.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            settings.special_codes[SpecialCodeIndex::VMIN] = 1;
            settings.special_codes[SpecialCodeIndex::VTIME] = 0;
        }
        let _ = tcsetattr(stdin(), OptionalActions::Now, &settings);
    }
    let _ = rustix::io::write(stdout(), if on { ENTER } else { LEAVE });
}

extern "C" fn on_signal(signal: c_int) {
    // A new size only has to cut the wait short.
    if signal == SIGWINCH {
        return;
    }
    switch(false);
    // SAFETY: neither call takes a pointer, and both may be made in a handler.
    unsafe {
        if signal == SIGTSTP {
            libc::raise(libc::SIGSTOP);
            switch(true);
        } else {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
