//! The third fact: whose memory a stack's blocks are.
//!
//! `traits` says what each frame is, `context` sums that up for a stack, and `origin` names what made the
//! allocation. This file applies the exemptions of `knowledge/builtin.toml`, each up to its bound.

pub mod context;
mod origin;
mod process;
mod recurrence;
pub mod traits;
pub mod user_line;
pub mod variable;

use std::cmp::Reverse;

use foldhash::HashMap;
use gpuleak_format::{Memory, Site};
use rayon::prelude::*;

pub use origin::{Origin, origin};

use super::ending::Ended;
use super::growth::Rule;
use super::image::{Call, Image, Outstanding, SOURCES_A_TASK, Source};
use super::reachability::{Reachability, lost_roots};
use super::thresholds::{FEWEST_RECURRING_BLOCKS, MOST_FIRST_USE_BLOCKS, Thresholds};
use crate::knowledge::{Exemption, Knowledge, Role};
use crate::util::total::Total;
use context::Contexts;
use process::{ProcessKind, process_kind};
use recurrence::keeps_adding;
use traits::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The user's code, or a library that no exemption covers.
    Program,
    /// A pool's reserve or bookkeeping.
    Pool,
    /// The driver, a helper process, or a library within an exemption's bound.
    Runtime,
    /// A CUDA graph, which keeps the address where no scan can see it.
    Graph,
}

/// Who owns one source's blocks. That differs by reachability, since losing a block needs a stronger
/// exemption than keeping it.
#[derive(Clone, Copy, Debug)]
pub struct Ownership<'k> {
    pub origin: Origin<'k>,
    lost: Owner,
    indirect: Owner,
    held: Owner,
    /// The rule by which its lost or indirect blocks are the runtime's.
    pub exemption: Option<&'k Exemption>,
    /// The source of a lost block from which pointers lead to this one's indirect blocks.
    pub root: Option<usize>,
    /// Whether the source has any blocks to make groups of. A pass that asks this first need not load the source.
    pub has_blocks: bool,
    /// Likewise, whether it is a chunk or a block of a pool that the shim traced.
    pub is_pooled: bool,
    /// Whether it keeps losing blocks.
    recurs: bool,
    has_lost: bool,
}

impl Ownership<'_> {
    pub fn owner(&self, reachability: Reachability) -> Owner {
        match reachability {
            Reachability::Lost => self.lost,
            Reachability::Indirect => self.indirect,
            Reachability::Reachable | Reachability::Unknown => self.held,
        }
    }

    /// The source's lost and indirect blocks that are the program's.
    pub fn lost_by_program(&self, source: &Source) -> Total {
        let shares = [(self.lost, source.outstanding.lost), (self.indirect, source.outstanding.indirect)];
        shares.into_iter().filter(|&(owner, _)| owner == Owner::Program).map(|(_, total)| total).sum()
    }
}

/// One for each of the image's sources.
pub fn ownerships<'k>(
    image: &Image,
    ended: Ended,
    contexts: &Contexts,
    rule: Rule,
    knowledge: &'k Knowledge,
) -> Vec<Ownership<'k>> {
    let finder =
        Finder { process: process_kind(image, ended, contexts, knowledge), contexts, rule, knowledge };
    let sources = image.sources.par_iter().zip(lost_roots(&image.sources)).with_min_len(SOURCES_A_TASK);
    let mut ownerships: Vec<_> = sources.map(|(source, root)| finder.alone(source, root)).collect();
    hold_to_bounds(&mut ownerships, &image.sources);
    follow_roots(&mut ownerships);
    ownerships
}

struct Finder<'a, 'k> {
    process: ProcessKind<'k>,
    contexts: &'a Contexts,
    rule: Rule<'a>,
    knowledge: &'k Knowledge,
}

impl<'k> Finder<'_, 'k> {
    /// What a source's own stack and history say.
    fn alone(&self, source: &Source, root: Option<usize>) -> Ownership<'k> {
        let (context, rules) = (self.contexts.of(source.call.stack.node), &self.knowledge.exemptions);
        let origin = match self.process {
            ProcessKind::Helper(rule) => Origin::Helper(rule),
            _ => origin(&source.call, source.block_size(), context, self.knowledge),
        };
        let Outstanding { lost, indirect, .. } = source.outstanding;
        // One sampled block is evidence of only one.
        let weight = if source.call.is(Site::SAMPLED) { Site::SAMPLING } else { 1 };
        let adds = (matches!(origin, Origin::OneTime) || !(lost + indirect).is_empty())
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
            matches!(self.process, ProcessKind::Installed) && source.call.takes_host_memory();
        let (if_lost, exemption) = match origin {
            Origin::Driver => (Owner::Runtime, None),
            Origin::Helper(rule) => (Owner::Runtime, Some(rule)),
            Origin::TracedPool if is_own_chunk(&source.call, self.knowledge) => (Owner::Program, None),
            // A pool's destructor may drop all that it has. If that kept rising, it is growth.
            Origin::TracedPool | Origin::Pool { .. } => (Owner::Pool, None),
            Origin::OneTime if !recurs => (Owner::Runtime, Some(&rules.start_up)),
            Origin::FirstUse if !recurs && is_few => (Owner::Runtime, Some(&rules.first_use)),
            _ if leaves_it_to_exit => (Owner::Runtime, Some(&rules.library)),
            _ => (Owner::Program, None),
        };
        let held = match origin {
            Origin::Driver | Origin::Helper(_) => Owner::Runtime,
            Origin::TracedPool | Origin::Pool { .. } => Owner::Pool,
            Origin::OneTime if !adds => Owner::Runtime,
            _ => Owner::Program,
        };
        Ownership {
            origin,
            lost: if if_lost == Owner::Program && source.call.is(Site::GRAPH) {
                Owner::Graph
            } else {
                if_lost
            },
            indirect: if_lost,
            held,
            exemption,
            root,
            has_blocks: !source.outstanding.total().is_empty(),
            is_pooled: source.call.is(Site::CHUNK | Site::POOL_BLOCK),
            recurs,
            has_lost: !lost.is_empty(),
        }
    }
}

/// Indirect blocks belong to whoever lost the block that leads to them. Where that block is not known,
/// they are the runtime's if the program has lost none of its own.
fn follow_roots(ownerships: &mut [Ownership]) {
    let is_programs = |ownership: &Ownership| ownership.has_lost && ownership.lost == Owner::Program;
    let all_exempt = ownerships.iter().any(|each| each.has_lost) && !ownerships.iter().any(is_programs);
    for index in 0..ownerships.len() {
        let root = ownerships[index].root.map(|root| ownerships[root]);
        let root_is_programs = root.map(|root| is_programs(&root)).or(all_exempt.then_some(false));
        let ownership = &mut ownerships[index];
        ownership.indirect = match (root_is_programs, ownership.origin) {
            (_, Origin::Driver | Origin::Helper(_)) => Owner::Runtime,
            (Some(true), _) => Owner::Program,
            (Some(false), Origin::Program | Origin::FirstUse) if !ownership.recurs => Owner::Runtime,
            _ => ownership.indirect,
        };
        ownership.exemption = ownership.exemption.or(root.and_then(|root| root.exemption));
    }
}

/// Where a rule would exempt more than its bound, the largest of those sources are the program's after all.
/// Each counts with the blocks that only it leads to.
fn hold_to_bounds(ownerships: &mut [Ownership], sources: &[Source]) {
    let mut claims = HashMap::<(&Exemption, bool), HashMap<usize, u64>>::default();
    for (index, (ownership, source)) in ownerships.iter().zip(sources).enumerate() {
        let Outstanding { lost, indirect, .. } = source.outstanding;
        for (owner, bytes) in [(index, lost.bytes), (ownership.root.unwrap_or(index), indirect.bytes)] {
            let counts = bytes != 0 && !source.call.is(Site::VIEW) && ownership.lost != Owner::Pool;
            if let Some(rule) = ownerships[owner]
                .exemption
                .filter(|_| counts && !matches!(ownership.origin, Origin::Helper(_)))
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
        let ownership = &mut ownerships[index];
        (ownership.lost, ownership.indirect, ownership.exemption) = (Owner::Program, Owner::Program, None);
    }
}

/// Whether it is the reserve of a pool that the program annotated. A framework's pool may drop its
/// chunks at exit, on purpose.
fn is_own_chunk(call: &Call, knowledge: &Knowledge) -> bool {
    let known = knowledge.pools.iter().filter(|pool| !pool.configured);
    call.is(Site::CHUNK)
        && !known.map(|pool| pool.name.as_str()).any(|name| call.pool.as_deref() == Some(name))
}
