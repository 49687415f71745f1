//! Whether a program went on with its work after a request was refused.

use gpuleak_format::{FailureKind, Memory, Refusal, Site, State, UNKNOWN};

use crate::facts::growth::Clock;
use crate::read::{Liveness, Trace};

/// An error's way out also allocates, for messages and logs. So it takes this many rises...
const RISES: usize = 16;
/// ...after this much work, in nanoseconds. Little but the real work takes GPU memory.
const WORK_ON_GPU: u64 = 250_000_000;
const WORK_ON_HOST: u64 = 1_000_000_000;
/// Less will do, down to this, if it is so many times the work that came before.
const LEAST_WORK: u64 = 20_000_000;
const TIMES_EARLIER_WORK: u64 = 4;
/// A long run may take longer to clean up: up to one part in this many of its work so far.
const CLEAN_UP_PART: u64 = 20;
/// A process is still at its limit if its use differs by less than one part in this many.
const NEARLY_FULL: u64 = 64;

/// Whether the process kept taking memory of the `refused` site's kind, well after `time`.
pub(super) fn went_on(trace: &Trace, clock: &Clock, refused: &Site, time: u64) -> bool {
    let (on_card, before) = (is_on_card(refused), clock.work(time));
    let least = if on_card { WORK_ON_GPU } else { WORK_ON_HOST.max(before / CLEAN_UP_PART) };
    let least = least.min(before.saturating_mul(TIMES_EARLIER_WORK).max(LEAST_WORK));
    let end = Some(trace.header.end_of_work).filter(|&end| end != 0).unwrap_or(u64::MAX);
    let is_alike = |site: &Site| site.flags & Site::GAUGE == 0 && is_on_card(site) == on_card;
    let mut rises = Vec::new();
    let alike = trace.sites.iter().filter(|site| is_alike(site));
    for pair in alike.flat_map(|site| trace.points(site.id).windows(2)) {
        let [earlier, point] = [pair[0], pair[1]];
        if (time..=end).contains(&point.time)
            && point.bytes > earlier.bytes
            && !rises.contains(&point.time)
            && clock.between(time, point.time) >= least
        {
            rises.push(point.time);
        }
        if rises.len() == RISES {
            return true;
        }
    }
    false
}

/// When the request was refused that the process then failed of. All that followed was its way out.
pub(super) fn fatal_refusal(trace: &Trace, clock: &Clock) -> Option<u64> {
    let has_failed = match State::from_code(trace.header.state)? {
        State::Exit | State::Signal => trace.header.status != 0,
        State::Recording => trace.liveness == Liveness::Dead,
        State::Exec => false,
    };
    let last = trace.refusals.iter().max_by_key(|refusal| refusal.time).filter(|_| has_failed)?;
    let site = trace.site(last.site.try_into().ok()?)?;
    let is_final = trace.failures.iter().any(|failure| {
        (failure.site, failure.kind) == (site.id, FailureKind::OutOfMemory as u32)
            && failure.recovered < failure.calls
    });
    // The way out meets the same limit again, as when Python imports what it needs for a traceback.
    let at_limit = |refusal: &&Refusal| {
        (refusal.limit_kind, refusal.limit) == (last.limit_kind, last.limit)
            && last.limit != UNKNOWN
            && refusal.used >= last.used - last.used / NEARLY_FULL
    };
    let first = trace.refusals.iter().filter(at_limit).map(|refusal| refusal.time).min();
    first.into_iter().chain([last.time]).find(|&time| is_final && !went_on(trace, clock, site, time))
}

fn is_on_card(site: &Site) -> bool {
    matches!(Memory::from_code(site.memory), Some(Memory::Device | Memory::Managed | Memory::Handle))
}
