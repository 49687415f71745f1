//! A bar on stderr for work that turns out to be long. Only a terminal shows it.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
const TEMPLATE: &str = "gpuleak: {msg} [{wide_bar}] {human_pos}/{human_len}, {elapsed}";

/// Dropping it wipes the bar.
pub struct Progress(Option<Drawing>);

struct Drawing {
    bar: ProgressBar,
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Progress {
    pub fn new(doing: &'static str, steps: usize) -> Progress {
        Progress((steps != 0 && stderr().is_terminal()).then(|| Drawing::start(doing, steps)).flatten())
    }

    pub fn advance(&self, steps: usize) {
        if let Some(drawing) = &self.0 {
            drawing.bar.inc(steps as u64);
        }
    }
}

impl Drawing {
    fn start(doing: &'static str, steps: usize) -> Option<Drawing> {
        let bar = ProgressBar::with_draw_target(Some(steps as u64), ProgressDrawTarget::hidden())
            .with_style(ProgressStyle::with_template(TEMPLATE).ok()?.progress_chars("=> "))
            .with_message(doing);
        let (stop, stopped) = mpsc::channel();
        let shown = bar.clone();
        // One step can take seconds, as when a library's DWARF is unpacked, so steps can't drive it.
        let draw = move || {
            let goes_on = |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if goes_on(DELAY) {
                shown.set_draw_target(ProgressDrawTarget::stderr());
                while goes_on(REDRAW) {
                    shown.tick();
                }
                shown.finish_and_clear();
            }
        };
        Some(Drawing { bar, stop, thread: Builder::new().spawn(draw).ok()? })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Drawing { stop, thread, .. }) = self.0.take() {
            drop(stop);
            // A bar that failed is no reason to fail the work.
            let _ = thread.join();
        }
    }
}
