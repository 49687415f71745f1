//! Adds up each pool's reserve, and how much of it is in use.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpuleak_format::{Memory, Site};

use crate::facts::growth::{Hints, Rule};
use crate::facts::image::{Image, Outstanding, Source};
use crate::facts::owner::{Origin, Ownership};
use crate::facts::thresholds::{FRAGMENTATION_PART, Thresholds};
use crate::facts::trend::Growing;
use crate::knowledge::Knowledge;
use crate::read::History;
use crate::report::{Pool, memory_name};
use crate::util::total::{Total, saturating_sum};

#[derive(Default)]
struct Parts<'a> {
    chunks: Vec<&'a Source>,
    blocks: Vec<&'a Source>,
}

/// The pools that have, or once had, a reserve, or that have blocks out. The largest is first.
pub fn pools(
    image: &Image,
    ownerships: &[Ownership],
    growing: &Growing,
    knowledge: &Knowledge,
    rule: &Rule,
) -> Vec<Pool> {
    let mut parts = BTreeMap::<(&str, Memory), Parts>::new();
    let of_pool =
        |ownership: &Ownership| ownership.is_pooled || matches!(ownership.origin, Origin::Pool { .. });
    for (source, ownership) in
        image.sources.iter().zip(ownerships).filter(|(_, ownership)| of_pool(ownership))
    {
        let call = &source.call;
        match (ownership.origin, call.pool.as_deref()) {
            (Origin::Pool { pool, reserve: true }, _) => {
                parts.entry((&pool.name, call.memory)).or_default().chunks.push(source);
            }
            (_, Some(name)) if call.is(Site::CHUNK) => {
                parts.entry((name, call.memory)).or_default().chunks.push(source)
            }
            (_, Some(name)) if call.is(Site::POOL_BLOCK) => {
                parts.entry((name, call.memory)).or_default().blocks.push(source);
            }
            _ => {}
        }
    }
    // A leaked session keeps its whole arena, however little of that it uses.
    let grown = growing.sources.keys().map(|&index| &image.sources[index].call);
    let leaking: Vec<_> = grown
        .filter(|call| call.is(Site::POOL_BLOCK))
        .map(|call| (call.pool.as_deref(), call.memory))
        .collect();
    let mut pools = Vec::new();
    for ((name, memory), Parts { chunks, blocks }) in parts {
        if chunks.is_empty() && bytes(&blocks) == 0 {
            continue;
        }
        // Finalization empties a pool, which says nothing of its use.
        let bytes = |sources: &[&Source]| match image.timeline.end_of_work {
            Some(time) => saturating_sum(sources.iter().map(|source| source.history.at(time).bytes)),
            None => bytes(sources),
        };
        let (reserved, reserve) = (bytes(&chunks), history(&chunks));
        let traced = !blocks.is_empty();
        pools.push(Pool {
            name: Arc::from(name),
            memory,
            reserved,
            peak_reserved: reserve.peak().map_or(0, |peak| peak.bytes).max(reserved),
            in_use: traced.then(|| bytes(&blocks)),
            fragmentation: (traced && !leaking.contains(&(Some(name), memory)))
                .then(|| fragmentation(&reserve, &history(&blocks), rule))
                .flatten(),
            advice: advice(name, memory, knowledge),
        });
    }
    pools.sort_by_key(|pool| std::cmp::Reverse(pool.peak_reserved));
    pools
}

fn bytes(sources: &[&Source]) -> u64 {
    saturating_sum(sources.iter().map(|source| source.outstanding.total().bytes))
}

fn history(sources: &[&Source]) -> History {
    History::sum(sources.iter().map(|source| &source.history))
}

pub fn advice(name: &str, memory: Memory, knowledge: &Knowledge) -> Option<String> {
    let kinds = [Some(memory), (memory == Memory::Mapped).then_some(Memory::Host)];
    let named = || knowledge.pools.iter().filter(|pool| pool.name == name);
    let mut texts = kinds
        .into_iter()
        .flatten()
        .flat_map(|kind| named().filter_map(move |pool| pool.advice.get(memory_name(kind))));
    texts.find(|text| !text.is_empty()).cloned()
}

/// What the reserve gained, if it kept rising while the most that was in use did not.
fn fragmentation(reserve: &History, used: &History, rule: &Rule) -> Option<u64> {
    let rise = rule.rise(reserve, Hints::default())?;
    let under_way = rise.start + (rise.top - rise.start) / 4;
    let gain = |history: &History| {
        let most = |until| {
            let points = history.points().iter().take_while(|point| point.time <= until);
            points.map(|point| point.bytes).max().unwrap_or(0)
        };
        most(rise.top).saturating_sub(most(under_way))
    };
    let counts = rise.gain.bytes >= rule.thresholds.bytes.unwrap_or(Thresholds::BYTES);
    (counts && gain(used) < gain(reserve) / FRAGMENTATION_PART).then_some(rise.gain.bytes)
}

/// Where a pool's blocks are groups of their own, its chunks count only the rest.
///
/// The trace doesn't say which chunk a block lies in. But one that the program reaches lies in a
/// chunk that it reaches, so the other chunks account for the other blocks first.
pub fn leave_out_handed_out_bytes(sources: &mut [Source], ownerships: &[Ownership], growing: &Growing) {
    type Shares<'a> = [Vec<&'a mut u64>; 2];
    // A growing group still has the blocks that teardown gave back.
    let mut given_back = BTreeMap::<_, u64>::new();
    for (&index, growth) in growing.sources.iter().filter(|(_, growth)| growth.trend.freed) {
        let (call, outstanding) = (&sources[index].call, &sources[index].outstanding);
        if call.is(Site::POOL_BLOCK) {
            let sum = given_back.entry((call.pool.clone(), call.memory, call.device)).or_default();
            *sum = sum.saturating_add(growth.total.less(outstanding.held + outstanding.unchecked).bytes);
        }
    }
    let mut pools = BTreeMap::<_, (Shares, Shares)>::new();
    for (source, _) in sources.iter_mut().zip(ownerships).filter(|(_, ownership)| ownership.is_pooled) {
        let (call, outstanding) = source.call_and_outstanding();
        let (chunks, blocks) = pools.entry((&call.pool, call.memory, call.device)).or_default();
        let [unreached, kept] = if call.is(Site::CHUNK) { chunks } else { blocks };
        let Outstanding { lost, indirect, held, unchecked } = outstanding;
        unreached.extend([lost, indirect].map(|Total { bytes, .. }| bytes));
        kept.extend([held, unchecked].map(|Total { bytes, .. }| bytes));
    }
    for ((pool, memory, device), ([mut unreached, mut kept], blocks)) in pools {
        let given_back = given_back.get(&(pool.clone(), memory, device)).copied().unwrap_or(0);
        let [unreached_blocks, kept_blocks] = blocks.map(|shares| sum(&shares));
        let left = take_evenly(&mut unreached, unreached_blocks);
        take_evenly(&mut kept, saturating_sum([left, kept_blocks, given_back]));
    }
}

fn sum(shares: &[&mut u64]) -> u64 {
    saturating_sum(shares.iter().map(|share| **share))
}

/// Takes `bytes` from the shares, in proportion. Returns what they could not give.
pub(super) fn take_evenly(shares: &mut [&mut u64], mut bytes: u64) -> u64 {
    let mut rest = sum(shares);
    for share in shares.iter_mut().filter(|share| ***share != 0) {
        let part = u128::from(bytes) * u128::from(**share) / u128::from(rest.max(**share));
        let part = (part as u64).min(**share);
        (rest, bytes) = (rest.saturating_sub(**share), bytes - part);
        **share -= part;
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::take_evenly;

    #[test]
    fn shares_give_exactly_what_is_asked_or_all_that_they_have() {
        let mut shares = [100, 0, 200, 33];
        assert_eq!(take_evenly(&mut shares.each_mut(), 100), 0);
        assert_eq!(shares, [70, 0, 140, 23]);
        assert_eq!(take_evenly(&mut shares.each_mut(), 300), 67);
        assert_eq!(shares, [0; 4]);
    }
}
