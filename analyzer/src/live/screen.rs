//! The terminal's second screen, which is given back however the process ends or stops.

use std::io::{self, Write};
use std::mem::zeroed;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use libc::{
    SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, STDIN_FILENO, STDOUT_FILENO, c_int,
};

/// The second screen, no cursor, and no wrapping: a wide letter can make a line longer than it counts.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &[u8] = b"\x1b[?7h\x1b[?25h\x1b[?1049l";

/// The keyboard's settings as they were found, if it is this process's to read.
static KEYBOARD: OnceLock<libc::termios> = OnceLock::new();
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
        // SAFETY: zeros are a valid `termios` and `sigaction`, and the calls only fill or read those.
        // The handler makes only calls that are allowed in one.
        unsafe {
            let mut found = zeroed();
            if in_foreground() && libc::tcgetattr(STDIN_FILENO, &mut found) == 0 {
                KEYBOARD.get_or_init(|| found);
            }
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
            let left = until.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
            let fd = if self.reads_keys && in_foreground() { STDIN_FILENO } else { -1 };
            let (mut wanted, mut key) = (libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 0u8);
            // SAFETY: the kernel writes to `wanted` and to one byte of `key`.
            match unsafe { libc::poll(&mut wanted, 1, left.try_into().unwrap_or(c_int::MAX)) } {
                0 => return Event::Due,
                ..0 => return Event::Redraw,
                // SAFETY: as above.
                _ => self.reads_keys = unsafe { libc::read(fd, (&raw mut key).cast(), 1) } > 0,
            }
            if key == b'q' {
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

fn switch(on: bool) {
    if !TAKEN.load(SeqCst) {
        return;
    }
    if let Some(mut settings) = KEYBOARD.get().copied().filter(|_| in_foreground()) {
        if on {
            settings.c_lflag &= !(libc::ICANON | libc::ECHO);
            (settings.c_cc[libc::VMIN], settings.c_cc[libc::VTIME]) = (1, 0);
        }
        // SAFETY: the call only reads `settings`.
        unsafe { libc::tcsetattr(STDIN_FILENO, libc::TCSANOW, &settings) };
    }
    let codes = if on { ENTER } else { LEAVE };
    // SAFETY: the kernel reads inside `codes`.
    unsafe { libc::write(STDOUT_FILENO, codes.as_ptr().cast(), codes.len()) };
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
