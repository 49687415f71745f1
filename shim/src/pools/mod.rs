//! The blocks that pools hand out. Each framework has a module here that calls [`take`] and
//! [`give_back`]. A pool's chunks are the allocations that its blocks are found to lie in.

mod annotations;
mod pytorch;

use crate::arch::Entry;
use crate::ledger::{self, Change, Object, PoolStep, Space};
use crate::record::{self, Kind};
use gpuleak_format::Site;

/// Records a block. The pool's name is that of `kind`. Its memory and device are a first guess,
/// which the allocation around the block corrects.
pub fn take(entry: &Entry, kind: Kind, address: usize, bytes: usize) -> Option<()> {
    let mut recorder = record::enter().filter(|_| address != 0)?;
    let stamp = recorder.site(entry, &kind.with(Site::POOL_BLOCK))?;
    recorder.add(
        Space::PoolBlock,
        Object { link: identity(kind.pool), ..Object::new(address, bytes as u64, stamp) },
    );
    Some(())
}

/// Call this before the pool can hand the block out again.
pub fn give_back(pool: &'static [u8], address: usize) -> Option<()> {
    let step =
        PoolStep::Return { space: Space::PoolBlock, pool: identity(pool), address, ticket: ledger::ticket() };
    record::enter().map(|mut recorder| recorder.change(Change::Pool(step)))
}

/// Each pool has one copy of its name.
fn identity(pool: &'static [u8]) -> usize {
    pool.as_ptr() as usize
}
