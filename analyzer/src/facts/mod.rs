//! Three facts about each stack: its `reachability`, its `trend` and its `owner`. Nothing here is a verdict.
//!
//! [`image`] condenses a trace to the sources that the facts are about, [`growth`] is the rule for one
//! history, and [`thresholds`] has the numbers.

pub(crate) mod ending;
pub mod growth;
pub mod image;
pub(crate) mod owner;
pub(crate) mod reachability;
pub mod thresholds;
pub(crate) mod trend;

use rayon::prelude::*;

use crate::knowledge::Knowledge;
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::{Node, Stacks};
use ending::Ended;
use growth::Rule;
use image::{Call, Image, SOURCES_A_TASK, Source, count_childrens_work};
use owner::context::Contexts;
use owner::traits::TraitTable;
use owner::{Ownership, ownerships, user_line};
use thresholds::{LARGE_BLOCK, Thresholds};
use trend::Growing;

/// The facts of all processes.
pub(crate) struct Facts<'k> {
    /// In the order in which they began.
    pub processes: Vec<Pending<'k>>,
    pub traits: TraitTable,
    pub contexts: Contexts,
}

/// One process's facts, in the form that waits until it is judged. Its image may be compressed.
pub(crate) struct Pending<'k> {
    image: Image,
    ended: Ended,
    growing: Growing<'k>,
    /// Dropped where it would undo the compression, or where inlined frames were found after it.
    ownerships: Option<Vec<Ownership<'k>>>,
}

/// One process's facts. Reachability is in the image's sources.
pub(crate) struct ProcessFacts<'k> {
    pub image: Image,
    pub ended: Ended,
    pub growing: Growing<'k>,
    /// One for each of the image's sources.
    pub ownerships: Vec<Ownership<'k>>,
}

impl<'k> Pending<'k> {
    pub fn load(
        self,
        contexts: &Contexts,
        thresholds: Thresholds,
        knowledge: &'k Knowledge,
    ) -> ProcessFacts<'k> {
        let Pending { mut image, ended, growing, ownerships: kept } = self;
        image.decompress();
        let rule = Rule { thresholds, timeline: &image.timeline };
        let ownerships = kept.unwrap_or_else(|| ownerships(&image, ended, contexts, rule, knowledge));
        ProcessFacts { image, ended, growing, ownerships }
    }
}

/// The stacks whose verdict can turn on a line or an inlined frame. Names do for the rest.
pub(crate) fn stacks_needing_lines(image: &Image) -> impl Iterator<Item = Node> {
    let matters = |source: &&Source| {
        !(source.outstanding.lost + source.outstanding.indirect).is_empty()
            || !source.call.takes_host_memory()
            || source.block_size() >= LARGE_BLOCK
    };
    let sources = image.sources.par_iter().with_min_len(SOURCES_A_TASK).filter(matters);
    let sources: Vec<&Call> = sources.map(|source| &source.call).collect();
    let failures = image.failures.iter().flat_map(|failure| {
        let holders =
            failure.shortage.iter().flat_map(|shortage| &shortage.holders).map(|holder| &holder.call);
        holders.chain([&failure.call]).chain(&failure.origin)
    });
    sources.into_iter().chain(failures).map(|call| call.stack.node)
}

/// `stacks` has its names, and the lines of [`stacks_needing_lines`]. It gets those of the growing stacks.
pub(crate) fn find<'k>(
    mut images: Vec<Image>,
    stacks: &mut Stacks,
    knowledge: &'k Knowledge,
    symbolizer: &Symbolizer,
    thresholds: Thresholds,
) -> Facts<'k> {
    images.sort_by_key(|image| image.header.started);
    count_childrens_work(&mut images);
    let endings = ending::endings(&images);
    let mut traits = TraitTable::new(stacks, knowledge, symbolizer);
    let mut contexts = Contexts::new(stacks, &traits);
    let of_process = |(mut image, ended): (Image, Ended)| {
        owner::variable::drop_doubtful(&mut image.variables, knowledge);
        let (ownerships, growing, shown) = image.with_sources(|image| {
            let rule = Rule { thresholds, timeline: &image.timeline };
            let ownerships = ownerships(image, ended, &contexts, rule, knowledge);
            let growing = trend::find(image, &ownerships, stacks, &traits, &contexts, rule, knowledge);
            let shown = growing_stacks(image, &growing);
            (ownerships, growing, shown)
        });
        let ownerships = Some(ownerships).filter(|_| !image.is_compressed());
        (Pending { image, ended, growing, ownerships }, shown)
    };
    let (mut processes, shown): (Vec<_>, Vec<_>) =
        images.into_par_iter().zip(endings).map(of_process).unzip();
    // Lines cost too much to find for every stack, and only the trend tells which others will be shown.
    let changed = stacks.find_lines(shown.into_iter().flatten(), symbolizer);
    if !changed.is_empty() {
        processes.iter_mut().for_each(|process| process.ownerships = None);
        traits.update(&changed, stacks, knowledge, symbolizer);
        drop(contexts);
        contexts = Contexts::new(stacks, &traits);
    }
    stacks.set_parties(|place| user_line::party(traits.at(place.index())));
    Facts { processes, traits, contexts }
}

/// The stacks that are growing, and those of the blocks that hold them.
fn growing_stacks(image: &Image, growing: &Growing) -> Vec<Node> {
    let sources = growing.sources.iter();
    let shown = sources
        .flat_map(|(&index, growth)| image.referrers.nearest(index, growth.trend.freed).chain([index]));
    shown.map(|index| image.sources[index].call.stack.node).collect()
}
