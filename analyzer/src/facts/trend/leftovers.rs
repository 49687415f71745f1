//! What a library keeps of objects that the program has destroyed, such as an entry for each in a table.
//!
//! Once teardown has freed it, no scan tells who held it. But objects that were kept can't add up to less
//! than the call that made them took and gave back, unless each is small beside that call's working memory.
//! So such a rise is held to the limit for a library's own memory.

use foldhash::HashMap;

use crate::facts::growth::Rise;
use crate::facts::image::Image;
use crate::facts::owner::context::Contexts;
use crate::facts::owner::traits::Code;
use crate::knowledge::Role;
use crate::read::History;
use crate::symbolize::stacks::{Node, Stacks};

#[derive(Default)]
struct Beneath {
    rising: Vec<usize>,
    gained: u64,
    top: u64,
    given_back: u64,
}

/// Those of the rising sources that are such leftovers.
pub fn among<'a>(
    rises: impl Iterator<Item = (usize, &'a Rise)>,
    image: &Image,
    contexts: &Contexts,
    stacks: &Stacks,
) -> Vec<usize> {
    let context = |index: usize| contexts.of(image.sources[index].call.stack.node);
    let caller = |index: usize| {
        let object = context(index).object.filter(|_| !context(index).scripted)?;
        // A function that was inlined has no node of its own.
        if object.frame == 0 { Some(stacks.split(object.node)?.0) } else { Some(object.node) }
    };
    let mut calls = HashMap::<Node, Beneath>::default();
    for (index, rise) in rises {
        let Some(caller) = caller(index) else { continue };
        let call = calls.entry(caller).or_default();
        (call.gained, call.top) = (call.gained.saturating_add(rise.gain.bytes), call.top.max(rise.top));
        let has_holder = image.referrers.chain(index, rise.freed).next().is_some();
        if context(index).owner == Some(Code::Known(Role::Framework)) && !has_holder {
            call.rising.push(index);
        }
    }
    calls.retain(|_, call| !call.rising.is_empty());
    if calls.is_empty() {
        return Vec::new();
    }
    for (index, source) in image.sources.iter().enumerate() {
        if let Some(call) = caller(index).and_then(|caller| calls.get_mut(&caller)) {
            call.given_back = call.given_back.saturating_add(deepest_fall(&source.history, call.top));
        }
    }
    calls.into_values().filter(|call| call.gained < call.given_back).flat_map(|call| call.rising).collect()
}

fn deepest_fall(history: &History, until: u64) -> u64 {
    let mut highest = 0;
    let points = history.points().iter().take_while(|point| point.time <= until);
    let falls = points.map(|point| {
        highest = point.bytes.max(highest);
        highest - point.bytes
    });
    falls.max().unwrap_or(0)
}
