//! What can be said of a way of allocating without a whole trace: its line, and its pool.

use std::sync::Arc;

use gpuleak_format::Site;

use super::api;
use crate::facts::image::Call;
use crate::facts::owner::context::Contexts;
use crate::facts::owner::traits::TraitTable;
use crate::facts::owner::{Origin, origin, user_line};
use crate::knowledge::Knowledge;
use crate::report::Location;
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::Stacks;

pub struct Identity {
    pub location: Location,
    /// The pool whose reserve it takes.
    pub reserve_of: Option<Arc<str>>,
}

/// One for each call, which is given with the size of its blocks.
pub fn identify(
    calls: &[(Call, u64)],
    stacks: &mut Stacks,
    knowledge: &Knowledge,
    symbolizer: &Symbolizer,
) -> Vec<Identity> {
    stacks.find_lines(calls.iter().map(|(call, _)| call.stack.node), symbolizer);
    let traits = TraitTable::new(stacks, knowledge, symbolizer);
    let contexts = Contexts::new(stacks, &traits);
    let identity = |(call, block_size): &(Call, u64)| {
        let (stack, (_, hidden)) = (call.stack, api::called(call, stacks, knowledge));
        Identity {
            location: Location { stack, hidden, user: user_line::find(stacks, &traits, stack.node, hidden) },
            reserve_of: match origin(call, *block_size, contexts.of(stack.node), knowledge) {
                Origin::Pool { pool, reserve: true } => Some(pool.name.as_str().into()),
                _ => call.pool.clone().filter(|_| call.is(Site::CHUNK)),
            },
        }
    };
    calls.iter().map(identity).collect()
}
