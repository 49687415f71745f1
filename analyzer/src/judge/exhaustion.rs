//! Says why memory ran out: which of a few stories fits the figures of that moment.

use gpuleak_format::{Header, LimitKind, Memory, Site};

use super::Judge;
use super::pools::advice;
use crate::facts::image::{Call, FailedCall, Image, Shortage, Source};
use crate::report::{Event, Exhaustion, Failure, Group, Limit, Location, PoolSpace, Story};
use crate::util::total::saturating_sum;

// Each is one part in this many of what was needed: the request, and all that was in use.
const LEAK_PART: u64 = 10;
const REQUEST_PART: u64 = 3;
const OTHERS_PART: u64 = 4;
/// Every pool has some gaps. Below this part of its reserve, it is full.
const GAPS_PART: u64 = 32;
/// `malloc` can ask the kernel for this much more than the program asked of it.
const MALLOC_SLACK: u64 = 128 << 20;
/// A block came last if no more than this part of the work followed it.
const LAST_PART: u64 = 10;

/// The figures, within the card, the machine or the limit that was reached.
struct Figures {
    requested: u64,
    /// By how much the request didn't fit.
    missing: u64,
    own: u64,
    others: u64,
    leaked: u64,
}

impl Judge<'_> {
    /// `failures` are in the report's order.
    pub(super) fn exhaustion(
        &self,
        image: &Image,
        failures: &[Failure],
        groups: &[Group],
    ) -> Option<Exhaustion> {
        let on_host = |event, story| Exhaustion { memory: Memory::Host, device: None, event, story };
        let leaked = || leaked(groups, false, None);
        if let Some(kill) = image.oom_kill {
            let story = self.story_of_kill(image, kill.limit, leaked());
            return Some(on_host(Event::Killed { limit: kill.limit }, story));
        }
        if image.header.flags & Header::REFUSED_AFTER_STOP != 0 {
            let bytes = leaked();
            let story = (bytes != 0 && bytes >= peak(image) / LEAK_PART).then_some(Story::Leak { bytes });
            return Some(on_host(Event::Refused { limit: None }, story));
        }
        let refusals = failures.iter().filter(|failure| failure.recovered < failure.calls);
        let refusals = refusals.filter_map(|failure| Some((failure, failure.out_of_memory.as_ref()?)));
        let (failure, last) =
            refusals.filter(|(_, each)| !each.went_on).rev().max_by_key(|(_, each)| each.time)?;
        let event = Event::Refused { limit: last.limit };
        Some(Exhaustion { memory: failure.memory, device: failure.device, event, story: last.story.clone() })
    }

    pub(super) fn story(&self, failed: &FailedCall, location: Location, groups: &[Group]) -> Option<Story> {
        let (shortage, call) = (failed.shortage.as_ref()?, &failed.call);
        let (requested, leaked) = (shortage.requested, leaked(groups, call.is_on_card(), call.device));
        let (room, own, others) = match limit(shortage) {
            Some(Limit { bytes, used, .. }) => (bytes.map_or(0, |bytes| bytes.saturating_sub(used)), used, 0),
            None => {
                let (total, free, own) = (shortage.total?, shortage.free?, shortage.own?);
                let fits_alone = own.saturating_add(requested) <= total;
                (free, own, if fits_alone { total.saturating_sub(free).saturating_sub(own) } else { 0 })
            }
        };
        // Enough was free, and what stood in the way is not known.
        if room >= requested.saturating_add(MALLOC_SLACK) {
            return None;
        }
        let figures = Figures { requested, missing: requested.saturating_sub(room), own, others, leaked };
        let in_pool = || self.story_of_pool(pool_space(shortage)?, call, &figures);
        let in_use = own.saturating_sub(shortage.pool_free);
        Some(figures.leak_or_others().or_else(in_pool).unwrap_or(match figures.is_large(requested) {
            true => Story::LargeRequest { bytes: requested, location },
            false => Story::WorkingSet { bytes: in_use },
        }))
    }

    fn story_of_pool(&self, pool: PoolSpace, call: &Call, figures: &Figures) -> Option<Story> {
        (pool.free() >= figures.missing.max(pool.reserved / GAPS_PART)).then_some(())?;
        // A request from outside the pool could not have used even one large free block.
        let is_in_pieces = call.pool.is_some() || pool.largest_free <= pool.free() / 2;
        Some(if is_in_pieces && pool.largest_free < figures.requested {
            let known = self.knowledge.pools.iter().filter(|known| known.name == *pool.name);
            let advice = known.filter_map(|known| known.against_fragmentation.clone()).next();
            Story::Fragmentation { requested: figures.requested, pool, advice }
        } else {
            Story::IdleReserve { advice: advice(&pool.name, call.memory, self.knowledge), pool }
        })
    }

    /// No request was refused, so a large one is a block that had only just been allocated.
    fn story_of_kill(&self, image: &Image, limit: Option<u64>, leaked: u64) -> Option<Story> {
        let (peak, timeline) = (peak(image), &image.timeline);
        let came_last = |source: &&Source| {
            let last = source.history.points().last().map_or(0, |point| point.time);
            let now = source.history.at(last).bytes;
            let rose = source.history.points().iter().rev().take_while(|point| point.bytes >= now).last();
            let after = timeline.clock.between(rose.map_or(0, |point| point.time), timeline.end);
            after <= timeline.clock.work(timeline.end) / LAST_PART
        };
        let is_block = |source: &&Source| {
            source.call.takes_host_memory()
                && !source.call.is(Site::UNSEARCHABLE | Site::CHUNK)
                && !source.outstanding.total().is_empty()
        };
        let last =
            image.sources.iter().filter(is_block).filter(came_last).max_by_key(|each| each.block_size());
        let requested = last.map_or(0, Source::block_size);
        // The last reading of resident memory can be from before that block was filled.
        let own =
            peak.max(image.resident.all.last().map_or(0, |last| last.resident).saturating_add(requested));
        let others = limit.filter(|&limit| own < limit / 2).map_or(0, |limit| limit - own);
        let figures = Figures { requested, missing: requested, own: own - requested, others, leaked };
        let large = last.filter(|_| figures.is_large(requested));
        let large = large
            .map(|last| Story::LargeRequest { bytes: requested, location: self.called(&last.call, true).1 });
        figures.leak_or_others().or(large).or((own != 0).then_some(Story::WorkingSet { bytes: own }))
    }
}

impl Figures {
    fn needed(&self) -> u64 {
        self.own.saturating_add(self.others).saturating_add(self.requested)
    }

    fn is_large(&self, bytes: u64) -> bool {
        bytes != 0 && bytes >= self.needed() / REQUEST_PART
    }

    fn leak_or_others(&self) -> Option<Story> {
        // A growing array asks for its whole new size, though it lacks only the difference.
        let is_leak = self.leaked >= (self.needed() / LEAK_PART).max(self.missing / 2).max(1);
        match self.others {
            bytes if bytes > self.leaked && bytes >= self.needed() / OTHERS_PART => {
                Some(Story::OtherProcesses { bytes })
            }
            _ => is_leak.then_some(Story::Leak { bytes: self.leaked }),
        }
    }
}

/// The limit that refused the request, if one did.
pub fn limit(shortage: &Shortage) -> Option<Limit> {
    let (kind, bytes, used) = shortage.limit?;
    let wanted = used.saturating_add(shortage.requested).saturating_add(MALLOC_SLACK);
    (kind == LimitKind::Pool || wanted > bytes?).then_some(Limit { kind, bytes, used })
}

pub fn pool_space(shortage: &Shortage) -> Option<PoolSpace> {
    let (name, space) = shortage.pool.clone()?;
    Some(PoolSpace { name, reserved: space.reserved, in_use: space.in_use, largest_free: space.largest_free })
}

fn peak(image: &Image) -> u64 {
    image.resident.all.iter().map(|reading| reading.resident).max().unwrap_or(0)
}

/// What leaks take of one card, or of the host.
fn leaked(groups: &[Group], on_card: bool, device: Option<u16>) -> u64 {
    let counts = |group: &&Group| match group.memory {
        Memory::Host | Memory::Mapped | Memory::Pinned => !on_card,
        _ => on_card && (device.is_none() || group.device == device),
    };
    let leaks = groups.iter().filter(|group| group.verdict.is_leak()).filter(counts);
    saturating_sum(leaks.map(|group| group.weight().saturating_add(group.overhead)))
}
