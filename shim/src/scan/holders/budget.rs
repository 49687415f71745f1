//! Whether there is time in mid-run for a search through all objects.

use crate::record::Image;
use crate::record::rising::Riser;
use crate::scan::graph::Graph;
use crate::trace::field;
use core::sync::atomic::Ordering::Relaxed;
use gpuleak_format::Header;

/// A framework has a million objects, and its count of blocks foretells their cost.
const NANOSECONDS_A_BLOCK: u64 = 1500;
/// A search is worth 50 ms for each MiB that has risen.
const NANOSECONDS_A_BYTE: u64 = 50;
/// Fewer blocks may be a library's buffers or reserve, which no variable holds.
const SEVERAL: usize = 3;

/// In nanoseconds.
#[derive(Clone, Copy)]
struct Budget {
    /// What whole searches may take whatever they are for, and what they have taken.
    allowance: u64,
    spent: u64,
    /// The most that one for several blocks has been worth.
    best: u64,
}

impl Budget {
    /// Beyond the allowance, earlier searches count eight times, so a steady rise gets ever fewer. Against a rise of
    /// several blocks they count only as far as they were for one, or a program's start would use up all its time.
    fn permits(self, cost: u64, worth: u64, of_several: bool) -> bool {
        let counted = if of_several { self.spent.min(self.best) } else { self.spent };
        self.spent + cost <= self.allowance || 8 * counted + cost <= worth
    }
}

/// Whole searches take one part in 64 of a run, and at first 400 ms more. If this says yes, one must follow.
pub fn grant(image: &Image, graph: &Graph, riser: Riser) -> bool {
    let rising = &image.checkpoints.rising;
    let is_forked = field!(image.trace.header, flags).load(Relaxed) & Header::FORKED != 0;
    let budget = Budget {
        allowance: if is_forked { 100_000_000 } else { 400_000_000 } + image.trace.now() / 64,
        spent: rising.spent[1].load(Relaxed),
        best: rising.best_worth.load(Relaxed),
    };
    let of_several =
        graph.nodes.iter().filter(|node| node.stamp.site() == riser.site).nth(SEVERAL - 1).is_some();
    let (cost, worth) = (graph.nodes.len() as u64 * NANOSECONDS_A_BLOCK, riser.bytes() * NANOSECONDS_A_BYTE);
    let is_granted = budget.permits(cost, worth, of_several);
    if is_granted && of_several {
        rising.best_worth.fetch_max(worth, Relaxed);
    }
    is_granted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_at_the_start_leave_time_for_one_of_a_steady_rise() {
        let after_the_start = Budget { allowance: 500, spent: 1000, best: 10 };
        assert!(!after_the_start.permits(450, 400, true));
        assert!(after_the_start.permits(450, 600, true));
        assert!(!after_the_start.permits(450, 600, false));
        let after_that = Budget { spent: 1450, best: 600, ..after_the_start };
        assert!(!after_that.permits(450, 4800, true));
        assert!(after_that.permits(450, 9600, true));
    }
}
