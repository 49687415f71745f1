//! Sums the small `runtime` groups of host memory. An import leaves 100,000 in each process, and most
//! formats show only their total.

use std::cmp::Reverse;

use gpuleak_format::{Memory, Site};

use super::verdict::{Share, shares};
use crate::facts::image::Source;
use crate::facts::owner::{Origin, Ownership};
use crate::facts::trend::Growing;
use crate::report::{LISTED_GROUPS, Verdict};
use crate::util::total::Total;

/// Clears `has_blocks` for the sources whose groups would be among those, and gives their sum. Enough
/// stay that the largest groups are the same.
pub fn omit(sources: &[Source], ownerships: &mut [Ownership], growing: &Growing) -> Total {
    let indexes: Vec<usize> = (0..sources.len()).filter(|&index| ownerships[index].has_blocks).collect();
    if indexes.len() <= LISTED_GROUPS {
        return Total::default();
    }
    // Sources that end at one node may make one group, which is larger than either.
    let node = |index: usize| sources[index].call.stack.node.index();
    let mut at_node = vec![0u8; indexes.iter().map(|&index| node(index) + 1).max().unwrap_or(0)];
    indexes.iter().for_each(|&index| at_node[node(index)] = at_node[node(index)].saturating_add(1));
    let plain =
        |index| Some((Reverse(plain_total(index, &sources[index], &ownerships[index], growing)?), index));
    let mut plain: Vec<_> =
        indexes.into_iter().filter(|&index| at_node[node(index)] == 1).filter_map(plain).collect();
    if plain.len() <= LISTED_GROUPS {
        return Total::default();
    }
    let (_, _, small) = plain.select_nth_unstable(LISTED_GROUPS - 1);
    small.iter().for_each(|&(_, index)| ownerships[index].has_blocks = false);
    small.iter().map(|&(Reverse(total), _)| total).sum()
}

/// What the source has, if that is one `runtime` group of host memory with nothing more to say of it.
fn plain_total(index: usize, source: &Source, ownership: &Ownership, growing: &Growing) -> Option<Total> {
    let call = &source.call;
    let is_plain = call.memory == Memory::Host
        && !call.is(Site::VIEW)
        && call.device.is_none()
        && call.pool.is_none()
        && !matches!(ownership.origin, Origin::Pool { .. })
        && source.cost.is_none()
        && !growing.sources.contains_key(&index);
    let mut shares = shares(index, source, ownership, growing);
    match (shares.next(), shares.next()) {
        (Some(Share { verdict: Verdict::Runtime, total, exemption: None }), None) if is_plain => Some(total),
        _ => None,
    }
}
