//! Adds up each pool's reserve.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpuleak_format::{Memory, Site};

use super::excuse::Excuse;
use super::verdict::Judgement;
use crate::gather::Source;
use crate::knowledge::Knowledge;
use crate::read::History;
use crate::report::{Pool, memory_name};
use crate::total::saturating_sum;

#[derive(Default)]
struct Parts<'a> {
    chunks: Vec<&'a Source>,
    blocks: Vec<&'a Source>,
}

/// The pools that have, or once had, a reserve. The largest is first.
pub fn pools(sources: &[Source], judgements: &[Judgement], knowledge: &Knowledge) -> Vec<Pool> {
    let mut parts = BTreeMap::<(&str, Memory), Parts>::new();
    for (source, judgement) in sources.iter().zip(judgements) {
        let call = &source.call;
        match (judgement.excuse, call.pool.as_deref()) {
            (Excuse::Pool { pool, reserve: true }, _) => {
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
    let bytes =
        |sources: &[&Source]| saturating_sum(sources.iter().map(|source| source.outstanding.total().bytes));
    let mut pools = Vec::new();
    for ((name, memory), Parts { chunks, blocks }) in
        parts.into_iter().filter(|(_, parts)| !parts.chunks.is_empty())
    {
        let reserved = bytes(&chunks);
        let peak = History::sum(chunks.iter().map(|source| &source.history)).peak();
        let advice = knowledge.pools.iter().find(|pool| pool.name == name).and_then(|pool| {
            pool.advice
                .get(memory_name(memory))
                .or(pool.advice.get("host").filter(|_| memory == Memory::Mapped))
        });
        pools.push(Pool {
            name: Arc::from(name),
            memory,
            reserved,
            peak_reserved: peak.map_or(0, |peak| peak.bytes).max(reserved),
            in_use: (!blocks.is_empty()).then(|| bytes(&blocks)),
            advice: advice.cloned(),
        });
    }
    pools.sort_by_key(|pool| std::cmp::Reverse(pool.peak_reserved));
    pools
}
