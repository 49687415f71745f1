//! Which tallies have changed since the last checkpoint.
//!
//! A framework's process has ten thousand, of which a few change. So each recorder keeps its tallies' flags
//! side by side, and a checkpoint reads those, and not the tallies.

use super::totals::SiteRange;
use crate::store::arena::Slot;
use crate::store::list::List;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

const FLAGS: usize = 128;

#[repr(C, align(64))]
struct Page {
    flags: [AtomicBool; FLAGS],
    ranges: [Slot<SiteRange>; FLAGS],
}

pub struct Changes(List<Page>);

/// What is left of one recorder's latest page.
#[derive(Default)]
pub struct SpareFlags(Option<(&'static Page, usize)>);

impl Changes {
    pub const fn new() -> Self {
        Changes(List::new())
    }

    /// A flag for a new tally of `range`.
    pub fn flag(&self, spare: &mut SpareFlags, range: &'static SiteRange) -> Option<&'static AtomicBool> {
        let empty =
            || Page { flags: [const { AtomicBool::new(false) }; _], ranges: [const { Slot::new() }; _] };
        let (page, index) =
            spare.0.filter(|&(_, index)| index < FLAGS).or_else(|| Some((self.0.push(empty())?, 0)))?;
        spare.0 = Some((page, index + 1));
        page.ranges.get(index)?.set(range);
        page.flags.get(index)
    }

    /// The range of each flag that is set.
    pub fn ranges(&self) -> impl Iterator<Item = &'static SiteRange> {
        let all = self.0.iter().flat_map(|page| page.flags.iter().zip(&page.ranges));
        all.filter(|(flag, _)| flag.load(Relaxed)).filter_map(|(_, range)| range.get())
    }
}
