//! The tables of blocks and of sites, and the tallies.

#[path = "../../../../shim/src/record/blocks.rs"]
mod blocks;
pub mod registry;
#[path = "../../../../shim/src/record/site_entry.rs"]
mod site_entry;
#[path = "../../../../shim/src/record/tally.rs"]
mod tally;

use crate::atomic::Ordering::Relaxed;
use crate::store::arena::SPARSE;
use crate::trace::{PAYLOAD, Trace, read, tag_at, word};
use crate::{race, watch};
use blocks::{Block, Family};
use gpuleak_format::{Site, Tag, Tally};
use registry::{Recorder, Shares};
use site_entry::SiteEntry;
use std::mem::offset_of;
use tally::{Form, TrackedTally};
use zerocopy::FromZeros;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u32);

impl Stamp {
    const BITS: u32 = 30;

    fn site(self) -> u32 {
        self.0
    }
}

mod small_objects {
    pub type Starts = [crate::atomic::AtomicU64; 1];
}

pub struct Image {
    trace: Trace,
    heap_peak: HeapPeak,
    registry: &'static registry::SharedRegistry,
}

struct HeapPeak(u64);

impl HeapPeak {
    fn number(&self) -> u64 {
        self.0
    }
}

impl Image {
    /// `peak` is the number of its latest.
    fn new(peak: u64) -> &'static Image {
        let registry = registry::SharedRegistry::inherit(None).unwrap();
        SPARSE.put(Image { trace: Trace::new(), heap_peak: HeapPeak(peak), registry }).unwrap()
    }
}

const ADDRESS: usize = 1 << 20;

fn block(address: usize, size: usize) -> Block {
    Block { address, size, stamp: Stamp(size as u32), family: Family::Malloc, slack: false }
}

fn allocated(block: Block) -> Block {
    blocks::place_for(block.address, block.size, true).unwrap().set(&block);
    block
}

/// As a pool's search for the block around its chunk sees it, or a scan that could not stop the thread.
pub fn a_live_block_has_its_own_size() {
    watch(
        || blocks::find(allocated(block(ADDRESS, 9000)).address).unwrap().free(),
        |()| _ = allocated(block(ADDRESS, 2000)),
        |()| {
            let found = blocks::find(ADDRESS).map(blocks::Place::block);
            found.inspect(|&found| assert_eq!(found, block(ADDRESS, 2000))).is_some()
        },
    );
}

pub fn neighbours_share_a_new_table() {
    race(
        || (),
        |(), thread| allocated(block(ADDRESS + 32 * thread as usize, thread as usize)),
        |(), both| assert_eq!(both.map(|each| blocks::find(each.address).unwrap().block()), both),
    );
}

pub fn a_site_with_a_kind_has_its_stacks() {
    watch(
        SiteEntry::new,
        |entry| entry.set(SPARSE.put(Site::new_zeroed()).unwrap(), 7, 8),
        |entry| entry.site(1).inspect(|site| assert_eq!((site.stack, site.python_stack), (7, 8))).is_some(),
    );
}

/// The tally is the trace's first record.
fn image_with_tally(peak: u64) -> (&'static Image, TrackedTally) {
    let image = Image::new(peak);
    (image, TrackedTally::new(&image.trace, Form::Wide, 0, 0, Box::leak(Box::default())).unwrap())
}

const FIRST_SHARE: usize = PAYLOAD + offset_of!(Tally, shares);

/// Thread 1 allocates twice, while thread 2 takes a checkpoint. One more follows.
pub fn a_checkpoint_misses_no_change() {
    fn checkpoint(tally: &TrackedTally) -> Option<u64> {
        tally.take_changed().then(|| word(FIRST_SHARE).load(Relaxed))
    }
    race(
        || image_with_tally(0),
        |(image, tally), thread| match thread {
            1 => {
                (0..2).for_each(|_| assert!(tally.add(image, 0, 8, 1)));
                None
            }
            _ => checkpoint(tally),
        },
        |(_, tally), [_, earlier]| assert_eq!(checkpoint(tally).or(earlier), Some(16)),
    );
}

pub fn a_tally_is_saved_before_it_changes() {
    watch(
        || image_with_tally(1),
        |(image, tally)| assert!(tally.add(image, 0, 8, 1)),
        |_| {
            let has_changed = read(FIRST_SHARE) != 0;
            assert!(!has_changed || tag_at(PAYLOAD + size_of::<Tally>()) == Some(Tag::PackedSavedTally));
            has_changed
        },
    );
}
