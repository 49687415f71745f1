//! Gives the blocks of each source their verdicts.

use std::cmp::Reverse;

use foldhash::HashMap;
use gpuleak_format::{Memory, Site};
use rayon::prelude::*;

use super::context::Contexts;
use super::excuse::{Excuse, block_size, excuse};
use super::recurrence::keeps_adding;
use super::standing::Standing;
use super::traits::Code;
use crate::gather::{Call, Image, Outstanding, SOURCES_A_TASK, Source};
use crate::growth::{Rule, Thresholds};
use crate::knowledge::{Exemption, Knowledge, Role};
use crate::report::Verdict;

/// More lost blocks than this from one stack are no state made on first use.
const MOST_FIRST_USE_BLOCKS: u64 = 8;
/// Fewer lost blocks than this are one-time, however the stack's other blocks came and went.
const FEWEST_RECURRING_BLOCKS: u64 = 4;

/// The verdicts of one source, by what the scan found.
#[derive(Clone, Copy, Debug)]
pub struct Judgement<'k> {
    pub excuse: Excuse<'k>,
    /// The rule by which any of its blocks that nothing reaches are `runtime`.
    pub exemption: Option<&'k Exemption>,
    pub lost: Verdict,
    pub indirect: Verdict,
    pub held: Verdict,
    pub unchecked: Verdict,
    /// The source of a lost block from which pointers lead to this one's indirect blocks.
    pub root: Option<usize>,
    /// Whether the source has any blocks now. A pass that asks this first need not load the source.
    pub has_blocks: bool,
    /// Likewise, whether it is a chunk or a block of a pool that the shim traced.
    pub is_pooled: bool,
    recurs: bool,
    has_lost: bool,
}

impl Judgement<'_> {
    pub fn has_leaked(&self, source: &Source) -> bool {
        self.has_lost && self.lost.is_leak()
            || !source.outstanding.indirect.is_empty() && self.indirect.is_leak()
    }
}

pub struct Judge<'a, 'k> {
    pub standing: Standing<'k>,
    pub contexts: &'a Contexts,
    pub rule: Rule<'a>,
    pub knowledge: &'k Knowledge,
}

impl<'k> Judge<'_, 'k> {
    /// One for each of the image's sources.
    pub fn judge(&self, image: &Image) -> Vec<Judgement<'k>> {
        let sources = image.sources.par_iter().with_min_len(SOURCES_A_TASK);
        let mut judgements: Vec<_> = sources.map(|source| self.alone(source)).collect();
        find_roots(&mut judgements);
        hold_to_bounds(&mut judgements, &image.sources);
        let leaks = |judgement: &Judgement| judgement.has_lost && judgement.lost.is_leak();
        let all_excused =
            judgements.iter().any(|judgement| judgement.has_lost) && !judgements.iter().any(leaks);
        for index in 0..judgements.len() {
            let root = judgements[index].root.map(|root| judgements[root]);
            let owner_leaks = root.map(|root| leaks(&root)).or(all_excused.then_some(false));
            let judgement = &mut judgements[index];
            judgement.indirect = match (owner_leaks, judgement.excuse) {
                (_, Excuse::Driver | Excuse::Helper(_)) => Verdict::Runtime,
                (Some(true), _) => Verdict::Indirect,
                (Some(false), Excuse::None | Excuse::FirstUse) if !judgement.recurs => Verdict::Runtime,
                _ => judgement.indirect,
            };
            judgement.exemption = judgement.exemption.or(root.and_then(|root| root.exemption));
        }
        judgements
    }

    /// The verdicts that a source's own stack and history give. Its `root` is only its holder so far.
    fn alone(&self, source: &Source) -> Judgement<'k> {
        let (context, rules) = (self.contexts.of(source.call.stack.node), &self.knowledge.exemptions);
        let excuse = match self.standing {
            Standing::Helper(rule) => Excuse::Helper(rule),
            _ => excuse(&source.call, block_size(source), context, self.knowledge),
        };
        let Outstanding { lost, indirect, .. } = source.outstanding;
        // One sampled block is evidence of only one.
        let weight = if source.call.is(Site::SAMPLED) { Site::SAMPLING } else { 1 };
        let adds = (matches!(excuse, Excuse::OneTime) || !(lost + indirect).is_empty())
            && !context.before_main
            && !context.starting_or_ending_runtime
            && keeps_adding(&source.history, context.importing, &self.rule);
        // What a known library loses at each step is small, and someone else's, until it adds up.
        let is_slight = matches!(context.owner, Some(Code::Known(Role::Framework | Role::Service)))
            && source.call.memory == Memory::Host
            && (lost + indirect).bytes < self.rule.thresholds.bytes.unwrap_or(Thresholds::BYTES)
            && (lost + indirect).objects < self.rule.thresholds.blocks.unwrap_or(Thresholds::BLOCKS);
        let recurs = adds && (lost + indirect).objects / weight >= FEWEST_RECURRING_BLOCKS && !is_slight;
        let is_few = lost.objects / weight <= MOST_FIRST_USE_BLOCKS || is_slight;
        let leaves_it_to_exit =
            matches!(self.standing, Standing::Installed) && source.call.takes_host_memory();
        let (if_lost, exemption) = match excuse {
            Excuse::Driver => (Some(Verdict::Runtime), None),
            Excuse::Helper(rule) => (Some(Verdict::Runtime), Some(rule)),
            Excuse::TracedPool if is_own_chunk(&source.call, self.knowledge) => (None, None),
            // A pool's destructor may drop all that it has. If that kept rising, it is growth.
            Excuse::TracedPool | Excuse::Pool { .. } => (Some(Verdict::Pool), None),
            Excuse::OneTime if !recurs => (Some(Verdict::Runtime), Some(&rules.start_up)),
            Excuse::FirstUse if !recurs && is_few => (Some(Verdict::Runtime), Some(&rules.first_use)),
            _ if leaves_it_to_exit => (Some(Verdict::Runtime), Some(&rules.library)),
            _ => (None, None),
        };
        let otherwise = match excuse {
            Excuse::Driver | Excuse::Helper(_) => Some(Verdict::Runtime),
            Excuse::TracedPool | Excuse::Pool { .. } => Some(Verdict::Pool),
            Excuse::OneTime if !adds => Some(Verdict::Runtime),
            _ => None,
        };
        Judgement {
            excuse,
            exemption,
            lost: if_lost.unwrap_or(if source.call.is(Site::GRAPH) {
                Verdict::Reachable
            } else {
                Verdict::Lost
            }),
            indirect: if_lost.unwrap_or(Verdict::Indirect),
            held: otherwise.unwrap_or(Verdict::Reachable),
            unchecked: otherwise.unwrap_or(Verdict::Unknown),
            root: source.holder,
            has_blocks: !source.outstanding.total().is_empty(),
            is_pooled: source.call.is(Site::CHUNK | Site::POOL_BLOCK),
            recurs,
            has_lost: !lost.is_empty(),
        }
    }
}

/// Where a rule would excuse more than its bound, the largest of those sources are lost after all.
/// Each counts with the blocks that only it leads to.
fn hold_to_bounds(judgements: &mut [Judgement], sources: &[Source]) {
    let mut claims = HashMap::<(&Exemption, bool), HashMap<usize, u64>>::default();
    for (index, (judgement, source)) in judgements.iter().zip(sources).enumerate() {
        let Outstanding { lost, indirect, .. } = source.outstanding;
        for (owner, bytes) in [(index, lost.bytes), (judgement.root.unwrap_or(index), indirect.bytes)] {
            let counts = bytes != 0 && !source.call.is(Site::VIEW) && judgement.lost != Verdict::Pool;
            if let Some(rule) = judgements[owner]
                .exemption
                .filter(|_| counts && !matches!(judgement.excuse, Excuse::Helper(_)))
            {
                let claim = claims
                    .entry((rule, source.call.memory == Memory::Host))
                    .or_default()
                    .entry(owner)
                    .or_default();
                *claim = claim.saturating_add(bytes);
            }
        }
    }
    let mut beyond = Vec::new();
    for ((rule, on_heap), claims) in claims {
        let mut claims: Vec<(usize, u64)> = claims.into_iter().collect();
        claims.sort_unstable_by_key(|&(index, bytes)| (bytes, Reverse(index)));
        let mut left = Some(if on_heap { rule.bytes() } else { rule.reserve_bytes() });
        for (index, bytes) in claims {
            left = left.and_then(|left| left.checked_sub(bytes));
            beyond.extend(left.is_none().then_some(index));
        }
    }
    for index in beyond {
        let judgement = &mut judgements[index];
        (judgement.lost, judgement.indirect, judgement.exemption) = (Verdict::Lost, Verdict::Indirect, None);
    }
}

/// Whether it is the reserve of a pool that the program annotated. A framework's pool may drop its
/// chunks at exit, on purpose.
fn is_own_chunk(call: &Call, knowledge: &Knowledge) -> bool {
    let known = knowledge.pools.iter().filter(|pool| !pool.configured);
    call.is(Site::CHUNK)
        && !known.map(|pool| pool.name.as_str()).any(|name| call.pool.as_deref() == Some(name))
}

/// Replaces each source's holder by the first one with lost blocks along its chain of holders.
fn find_roots(judgements: &mut [Judgement]) {
    let mut visited = vec![false; judgements.len()];
    let mut chain = Vec::new();
    for mut index in 0..judgements.len() {
        let root = loop {
            if std::mem::replace(&mut visited[index], true) {
                break judgements[index].root;
            }
            chain.push(index);
            // A chain that comes back to it finds no root.
            match judgements[index].root.take() {
                Some(holder) if !judgements[holder].has_lost => index = holder,
                holder => break holder,
            }
        };
        for index in chain.drain(..) {
            judgements[index].root = root;
        }
    }
}
