//! Copies device memory to the host, without waiting for the program's work.
//!
//! A plain copy waits for every kernel before it, and so does one into memory that is not pinned. So
//! the copies go through a stream of the shim's own into pinned memory, and that stream is only polled.

use super::driver;
use super::endings::Question;
use super::releases::Reading;
use crate::arch::LEAST_PAGE;
use crate::scan::device::Survey;
use crate::store::arena::SPARSE;
use crate::store::scratch::Scratch;
use crate::sys::task;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use once_cell::race::OnceNonZeroUsize;

const BUFFER_BYTES: usize = 4 << 20;
/// A stream with thousands of copies waiting makes the next call wait.
const MOST_COPIES: usize = 128;

/// It stays pinned for as long as the context that pinned it, since unpinning waits for the GPU.
static BUFFER: OnceNonZeroUsize = OnceNonZeroUsize::new();
/// A copy did not end in time, and may still write to the buffer.
static ABANDONED: AtomicBool = AtomicBool::new(false);

/// Works in the current context.
pub struct Copier<'a> {
    question: &'a Question,
    stream: usize,
    buffer: usize,
    deadline: u64,
    /// The index of each copy's piece, and its bytes. They lie one after the other in the buffer.
    copies: Scratch<(usize, usize)>,
    used: usize,
}

impl<'a> Copier<'a> {
    pub fn new(question: &'a Question, _: &'a Reading, deadline: u64) -> Option<Self> {
        (!ABANDONED.load(SeqCst)).then_some(())?;
        let take = || SPARSE.take(BUFFER_BYTES, LEAST_PAGE).map(|buffer| buffer.addr()).ok_or(());
        let (buffer, mut copies) = (BUFFER.get_or_try_init(take).ok()?.get(), Scratch::new());
        copies.reserve(MOST_COPIES)?;
        driver::pin(question, buffer, BUFFER_BYTES)?;
        Some(Copier { question, stream: driver::new_stream(question)?, buffer, deadline, copies, used: 0 })
    }

    /// Has the survey sift one of its pieces, by the next flush at the latest. `None` if nothing more can be read.
    pub fn read(&mut self, survey: &mut Survey, index: usize) -> Option<()> {
        let mut rest = survey.pieces().get(index)?.rest();
        while !rest.is_empty() {
            if self.used == BUFFER_BYTES || self.copies.len() == MOST_COPIES {
                self.flush(survey)?;
            }
            let (to, bytes) = (self.buffer + self.used, rest.len().min(BUFFER_BYTES - self.used));
            // SAFETY: the bytes lie in the buffer, which nothing reads until the stream is idle.
            if unsafe { driver::start_copy(self.question, to, rest.start, bytes, self.stream) }.is_none() {
                break;
            }
            self.copies.push((index, bytes))?;
            (self.used, rest.start) = (self.used + bytes, rest.start + bytes);
        }
        Some(())
    }

    pub fn flush(&mut self, survey: &mut Survey) -> Option<()> {
        // The last copies get a moment even if they began at the deadline.
        const GRACE: u64 = 100_000_000;
        let patience = self.deadline.saturating_sub(task::now()) + GRACE;
        let ended = task::retry_for(patience, || driver::outcome_of(self.question, self.stream));
        ABANDONED.fetch_or(ended.is_none(), SeqCst);
        ended.filter(|&succeeded| succeeded)?;
        let mut at = self.buffer;
        for &(index, bytes) in self.copies.iter() {
            // SAFETY: they are aligned words in the buffer, which is the reader's alone, and the copy has ended.
            survey.sift(index, unsafe { core::slice::from_raw_parts(at as *const usize, bytes / 8) })?;
            at += bytes;
        }
        self.copies.clear();
        self.used = 0;
        (task::now() < self.deadline).then_some(()).or_else(|| {
            survey.ran_out_of_time();
            None
        })
    }
}

impl Drop for Copier<'_> {
    fn drop(&mut self) {
        driver::destroy_stream(self.question, self.stream);
    }
}
