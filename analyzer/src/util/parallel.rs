//! Works on several items at once, in bounded memory, and hands the results over in order.

use std::collections::VecDeque;
use std::thread::{self, Builder};

/// The taker is one thread, and can't keep up with more.
const MAX_THREADS: usize = 8;
/// What the items that have been started and not taken may weigh together. One always may.
const MAX_BYTES: u64 = 256 << 20;

/// `work` runs on other threads, and `take` on this one. `bytes` is a measure of an item's memory.
pub fn in_order<T: Sync, R: Send>(
    items: &[T],
    bytes: impl Fn(&T) -> u64,
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(&T, R),
) {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    thread::scope(|scope| {
        let mut waiting = items.iter().map(|item| (item, bytes(item).min(MAX_BYTES))).peekable();
        let (mut started, mut load) = (VecDeque::new(), 0);
        loop {
            while let Some((item, bytes)) =
                waiting.next_if(|(_, bytes)| started.len() < threads && load + bytes <= MAX_BYTES)
            {
                load += bytes;
                started.push_back((item, bytes, Builder::new().spawn_scoped(scope, || work(item))));
            }
            let Some((item, bytes, thread)) = started.pop_front() else { break };
            let result = match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => work(item),
            };
            take(item, result);
            load -= bytes;
        }
    });
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[test]
    fn results_keep_their_order_and_heavy_items_go_alone() {
        let weights: Vec<u64> = (0..60).map(|number| (number % 7) * (MAX_BYTES / 4) + number).collect();
        let (held, mut taken) = (AtomicU64::new(0), Vec::new());
        let work = |&weight: &u64| (weight, held.fetch_add(weight, SeqCst));
        in_order(&weights, u64::clone, work, |_, (weight, others)| {
            assert!(others == 0 || others + weight <= MAX_BYTES);
            held.fetch_sub(weight, SeqCst);
            taken.push(weight);
        });
        assert_eq!(taken, weights);
    }
}
