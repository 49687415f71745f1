//! Keeps the most that was outstanding at once, and who held it. `format/src/peaks.rs` says how a
//! peak is stored without copying anything.
//!
//! Heap blocks are too many for threads to share a count, so their peak is approximate: see `heap`.
//! All else passes through the registry in one order, so its peaks are exact: see `ledger`.

mod heap;
mod ledger;

pub use heap::{Balance, HeapPeak};
pub use ledger::Ledger;

use crate::trace::{Live, Trace};
use gpuleak_format::{Memory, Peak, Tag};
use zerocopy::IntoBytes;

fn append(trace: &Trace, id: u32, pool: u32, memory: Memory, device: i32) -> Option<Live<Peak>> {
    let peak = Peak { id, pool, memory: memory as u32, device, number: 0, time: 0, reserved: 0 };
    trace.append_live(Tag::Peak, peak.as_bytes())
}
