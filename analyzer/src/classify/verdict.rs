//! Gives the blocks of each source their verdicts.

use gpuleak_format::{Header, Site};
use rayon::prelude::*;

use super::context::Contexts;
use super::excuse::{Excuse, block_size, excuse};
use super::recurrence::keeps_adding;
use crate::gather::{Call, Image, SOURCES_A_TASK, Source};
use crate::knowledge::Knowledge;
use crate::report::Verdict;

/// More lost blocks than this from one stack are no state made on first use.
const MOST_FIRST_USE_BLOCKS: u64 = 8;
/// Fewer lost blocks than this are one-time, however the stack's other blocks came and went.
const FEWEST_RECURRING_BLOCKS: u64 = 4;

/// The verdicts of one source, by what the scan found.
#[derive(Clone, Copy, Debug)]
pub struct Judgement<'k> {
    pub excuse: Excuse<'k>,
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

/// One for each of the image's sources.
pub fn judge<'k>(image: &Image, contexts: &Contexts, knowledge: &'k Knowledge) -> Vec<Judgement<'k>> {
    let is_tool = is_tool(image, knowledge);
    let sources = image.sources.par_iter().with_min_len(SOURCES_A_TASK);
    let mut judgements: Vec<_> =
        sources.map(|source| alone(source, image, is_tool, contexts, knowledge)).collect();
    let leaks = |judgement: &Judgement| judgement.has_lost && judgement.lost.is_leak();
    let all_excused = judgements.iter().any(|judgement| judgement.has_lost) && !judgements.iter().any(leaks);
    find_roots(&mut judgements);
    for index in 0..judgements.len() {
        let owner_leaks = match judgements[index].root {
            Some(root) => Some(leaks(&judgements[root])),
            None => all_excused.then_some(false),
        };
        let judgement = &mut judgements[index];
        judgement.indirect = match (owner_leaks, judgement.excuse) {
            (_, Excuse::Driver | Excuse::Tool) => Verdict::Runtime,
            (Some(true), _) => Verdict::Indirect,
            (Some(false), Excuse::None | Excuse::FirstUse) if !judgement.recurs => Verdict::Runtime,
            _ => judgement.indirect,
        };
    }
    judgements
}

/// Whether the process is a compiler or the like that the main program ran, or the launcher of a job.
fn is_tool(image: &Image, knowledge: &Knowledge) -> bool {
    let program = image.command.first().and_then(|path| path.rsplit('/').next());
    let is_child = image.header.flags & (Header::MAIN | Header::RANK_MAIN) == 0;
    is_child && program.is_some_and(|program| knowledge.tools.matches(program))
        || knowledge.launchers.part_of(&image.command).is_some()
}

/// The verdicts that a source's own stack and history give. Its `root` is only its holder so far.
fn alone<'k>(
    source: &Source,
    image: &Image,
    is_tool: bool,
    contexts: &Contexts,
    knowledge: &'k Knowledge,
) -> Judgement<'k> {
    let context = contexts.of(source.call.stack.node);
    let excuse = match is_tool {
        true => Excuse::Tool,
        false => excuse(&source.call, block_size(source), context, knowledge),
    };
    let adds = !context.before_main && keeps_adding(&source.history, image.duration);
    let unreachable = source.outstanding.lost + source.outstanding.indirect;
    // One sampled block is evidence of only one.
    let weight = if source.call.is(Site::SAMPLED) { Site::SAMPLING } else { 1 };
    let recurs = adds && unreachable.objects / weight >= FEWEST_RECURRING_BLOCKS;
    let unless = |condition: bool, verdict| Some(verdict).filter(|_| !condition);
    // What the excuse makes of blocks that nothing reaches, and of the others.
    let (if_lost, otherwise) = match excuse {
        Excuse::None => (None, None),
        Excuse::Driver | Excuse::Tool => (Some(Verdict::Runtime), Some(Verdict::Runtime)),
        Excuse::TracedPool if is_own_chunk(&source.call, knowledge) => (None, Some(Verdict::Pool)),
        // A pool's destructor may drop all that it has. If that kept rising, it is growth.
        Excuse::TracedPool | Excuse::Pool { .. } => (Some(Verdict::Pool), Some(Verdict::Pool)),
        Excuse::OneTime => (unless(recurs, Verdict::Runtime), unless(adds, Verdict::Runtime)),
        Excuse::FirstUse => (
            unless(
                recurs || source.outstanding.lost.objects / weight > MOST_FIRST_USE_BLOCKS,
                Verdict::Runtime,
            ),
            None,
        ),
    };
    let lost = if source.call.is(Site::GRAPH) { Verdict::Reachable } else { Verdict::Lost };
    Judgement {
        excuse,
        lost: if_lost.unwrap_or(lost),
        indirect: if_lost.unwrap_or(Verdict::Indirect),
        held: otherwise.unwrap_or(Verdict::Reachable),
        unchecked: otherwise.unwrap_or(Verdict::Unknown),
        root: source.holder,
        has_blocks: !source.outstanding.total().is_empty(),
        is_pooled: source.call.is(Site::CHUNK | Site::POOL_BLOCK),
        recurs,
        has_lost: !source.outstanding.lost.is_empty(),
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
