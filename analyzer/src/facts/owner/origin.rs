//! What made an allocation, by its flags and frames alone.

use gpuleak_format::{Memory, Site};

use super::context::Context;
use super::traits::Code;
use crate::facts::image::Call;
use crate::facts::thresholds::SMALLEST_HOST_CHUNK;
use crate::knowledge::{Exemption, Knowledge, Pool, Role};
use crate::util::memory::memory_name;

#[derive(Clone, Copy, Debug)]
pub enum Origin<'k> {
    /// The program, for itself.
    Program,
    /// The shim saw that it is the driver's own.
    Driver,
    /// The whole process is a helper.
    Helper(&'k Exemption),
    /// The shim saw that it is a pool's own.
    TracedPool,
    /// The frames show that it is a pool's own.
    Pool { pool: &'k Pool, reserve: bool },
    /// Start-up, or a runtime's own state.
    OneTime,
    /// A script can't hold a pointer, so a few blocks that an installed library loses beneath one are
    /// state that it made on first use. So are those of its own threads, and of calls that return no object.
    FirstUse,
}

/// `block_size` is the size of its blocks, on average.
pub fn origin<'k>(call: &Call, block_size: u64, context: &Context, knowledge: &'k Knowledge) -> Origin<'k> {
    if call.is(Site::DRIVER | Site::PRIMARY_CONTEXT) {
        Origin::Driver
    } else if call.is(Site::CHUNK | Site::BOOKKEEPING) {
        Origin::TracedPool
    } else if call.is(Site::POOL_BLOCK) {
        runtime_origin(call, context, knowledge)
    } else {
        pool_origin(call, block_size, context, knowledge)
            .unwrap_or_else(|| runtime_origin(call, context, knowledge))
    }
}

fn pool_origin<'k>(
    call: &Call,
    block_size: u64,
    context: &Context,
    knowledge: &'k Knowledge,
) -> Option<Origin<'k>> {
    let frame = context.pool?;
    let pool = &knowledge.pools[usize::from(frame.pool)];
    let reserves = |memory| frame.refills && pool.advice.contains_key(memory_name(memory));
    if !call.takes_host_memory() {
        return reserves(call.memory).then_some(Origin::Pool { pool, reserve: true });
    }
    // An interpreter or a runtime that happens to grow beneath a pool does so for itself.
    if matches!(context.owner, Some(Code::Known(Role::Interpreter | Role::Loader | Role::Service))) {
        return None;
    }
    let records = call.api.as_deref().is_some_and(|api| pool.bookkeeping_apis.matches(api));
    Some(Origin::Pool {
        pool,
        reserve: reserves(Memory::Host) && !records && block_size >= SMALLEST_HOST_CHUNK,
    })
}

fn runtime_origin(call: &Call, context: &Context, knowledge: &Knowledge) -> Origin<'static> {
    let role = match context.owner {
        Some(Code::Known(role)) => Some(role),
        _ => None,
    };
    let host = call.takes_host_memory();
    let loads_code = call.api.as_deref().is_some_and(|api| knowledge.code_apis.matches(api));
    let own_state = match role {
        Some(Role::Loader) => true,
        Some(Role::Service) => host || loads_code,
        Some(Role::Framework) => loads_code,
        // What a module registers as it is imported, even if the module is the user's.
        Some(Role::Interpreter | Role::Binding) => context.initializing,
        Some(Role::Helper) | None => loads_code && context.scripted && context.owner == Some(Code::Installed),
    };
    // A script's own call to the GPU is not start-up for being in a module that is imported.
    let imported = context.importing && context.scripted && host;
    if context.one_time || !context.for_caller && (own_state || imported) {
        return Origin::OneTime;
    }
    // An installed extension may be the user's, and what it asks CUDA for is its own to destroy.
    let is_object = call.memory == Memory::Handle || context.object.is_some();
    let library_state = if is_object { !context.through_installed } else { host };
    let installed = context.owner == Some(Code::Installed);
    let unowned = context.scripted
        || context.for_itself && role == Some(Role::Framework) && host
        || (!context.for_user && (installed || role == Some(Role::Framework)));
    if unowned && (role.is_some() || installed && host) && library_state {
        Origin::FirstUse
    } else {
        Origin::Program
    }
}
