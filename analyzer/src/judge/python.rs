//! What is particular to Python's memory: objects within arenas, and garbage that awaits the collector.

use gpuleak_format::{Memory, Site};

use super::Judge;
use crate::facts::image::{Image, Outstanding, Source};
use crate::util::memory::memory_name;
use crate::util::total::saturating_sum;
use crate::util::units::size;

/// Every program has a little garbage.
const LEAST_WAITING: u64 = 1 << 20;

impl Judge<'_> {
    /// The arenas keep only the bytes that no sampled object stands for, so that none is counted twice.
    pub(super) fn leave_objects_out_of_arenas(&self, sources: &mut [Source]) {
        let objects = sources.iter().filter(|source| source.call.is(Site::PYTHON_OBJECT));
        let mut left = saturating_sum(objects.map(|source| source.outstanding.total().bytes));
        // The latest arenas are those that a leak has filled.
        for source in sources.iter_mut().rev().filter(|source| self.contexts.is_arena(&source.call)) {
            let Outstanding { held, unchecked, .. } = &mut source.outstanding;
            for total in [held, unchecked] {
                let taken = left.min(total.bytes);
                (left, total.bytes) = (left - taken, total.bytes - taken);
                total.objects = if total.bytes == 0 { 0 } else { total.objects };
            }
        }
    }
}

pub fn notes(image: &Image) -> Vec<String> {
    let waiting = image.variables.garbage.waiting.iter().filter(|(_, bytes)| *bytes >= LEAST_WAITING);
    let part =
        |&(memory, bytes): &(Memory, u64)| format!("{} of {} memory", size(bytes), memory_name(memory));
    let waiting: Vec<String> = waiting.map(part).collect();
    let garbage = (!waiting.is_empty()).then(|| {
        format!(
            "{} waited in reference cycles for Python's collector. That is no leak: gc.collect() would free it.",
            waiting.join(" and ")
        )
    });
    let timed_out = image.variables.timed_out.then(|| {
        "A search for Python's holders reached its limit of time or memory, so some may be missing.".into()
    });
    garbage.into_iter().chain(timed_out).collect()
}
