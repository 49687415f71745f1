//! One watched process: from its sites' totals to a [`Snapshot`].

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Header, Memory, Site};

use super::movement::Movement;
use super::{Line, Namer, Rate, Reserve, Snapshot};
use crate::facts::image::calls;
use crate::facts::thresholds::SMALLEST_HOST_CHUNK;
use crate::judge::identify;
use crate::read::{Cause, Follower};
use crate::report::label;
use crate::symbolize::stacks::Stacks;
use crate::util::total::Total;

/// At one refresh, at most this many more rising sites get their lines, and as many that may be a pool's.
const NAMED_AT_ONCE: usize = 256;
/// One failure is most likely a record that was being written.
const FAILURES_TO_TELL: u32 = 2;

pub struct Watched {
    pub snapshot: Snapshot,
    follower: Follower,
    movement: Movement,
    lines: HashMap<u32, Line>,
    /// The pools that have had a block out, by the id of the name and the kind of memory.
    traced_pools: HashSet<(u32, u16)>,
    failures: u32,
}

impl Watched {
    pub fn new(path: PathBuf) -> Watched {
        let (snapshot, movement, lines, traced_pools) = Default::default();
        Watched { snapshot, follower: Follower::new(path), movement, lines, traced_pools, failures: 0 }
    }

    pub fn refresh(&mut self, header: &Header, namer: &Namer) {
        let result = self.read(namer);
        self.failures = if result.is_ok() { 0 } else { self.failures + 1 };
        let snapshot = &mut self.snapshot;
        snapshot.label = label(&self.follower.command.outline(), snapshot.rank, header.pid);
        snapshot.trouble = match result {
            Err(cause) if self.failures >= FAILURES_TO_TELL || !snapshot.state.goes_on() => {
                Some(cause.to_string())
            }
            _ if header.stop != 0 => {
                Some("its recording has stopped, so its figures no longer change".into())
            }
            _ if header.flags & Header::HEAP_UNSEEN != 0 => Some("its own malloc is not seen".into()),
            _ => None,
        };
    }

    fn read(&mut self, namer: &Namer) -> Result<(), Cause> {
        let mut moment = self.follower.read()?;
        for (id, total) in &mut moment.totals {
            let weight = self.follower.sites.get(*id).map_or(1, Site::weight);
            let [bytes, objects] = [total.bytes, total.objects].map(|each| each.saturating_mul(weight));
            *total = Total { bytes, objects };
        }
        self.movement.add(Instant::now(), moment.totals);
        self.snapshot.on_cards = moment.on_cards;
        let mut rising: Vec<_> = self.movement.rising().collect();
        rising.retain(|(id, _, rate)| {
            self.follower.sites.get(*id).is_some_and(|site| {
                site.flags & (Site::GAUGE | Site::IN_CALL | Site::BOOKKEEPING) == 0
                    && (rate.bytes > 0.0 || memory(site) == Memory::Handle)
            })
        });
        // Handles have no bytes, and are few.
        rising.sort_by_key(|(_, _, rate)| (rate.bytes != 0.0, Reverse(rate.bytes as u64)));
        let large = self.add_up();
        let unnamed = |&(id, _): &(u32, Total)| !self.lines.contains_key(&id);
        let wanted = rising.iter().map(|&(id, total, _)| (id, total)).filter(unnamed).take(NAMED_AT_ONCE);
        let wanted = wanted.chain(large.iter().copied().filter(unnamed).take(NAMED_AT_ONCE)).collect();
        self.name(wanted, namer)?;
        self.add_reserves(&large);
        // What a process frees as it ends would wipe out the last sight of its growth.
        if self.snapshot.state.goes_on() {
            self.list_rising(&rising);
        }
        Ok(())
    }

    /// Gives the sites that may hold a pool's reserve, largest first.
    fn add_up(&mut self) -> Vec<(u32, Total)> {
        let (snapshot, follower, mut large) = (&mut self.snapshot, &self.follower, Vec::new());
        let mut in_use: HashMap<_, u64> = self.traced_pools.iter().map(|&pool| (pool, 0)).collect();
        snapshot.totals.clear();
        for &(id, total) in self.movement.latest() {
            let Some(site) = follower.sites.get(id) else { continue };
            if site.flags & Site::GAUGE != 0 {
                match follower.names.get(&site.api).map(String::as_str) {
                    Some("resident") => snapshot.resident = Some(total.bytes),
                    Some("copied") => snapshot.copied = Some(total.bytes),
                    _ => {}
                }
            } else if site.flags & Site::POOL_BLOCK != 0 {
                let bytes = in_use.entry((site.pool, site.memory)).or_default();
                *bytes = bytes.saturating_add(total.bytes);
            } else if site.flags & (Site::IN_CALL | Site::VIEW | Site::PYTHON_OBJECT) == 0 {
                *snapshot.totals.entry(memory(site)).or_default() += total;
                let small = memory(site) == Memory::Host && site.flags & Site::CHUNK == 0;
                if block_size(total) >= if small { SMALLEST_HOST_CHUNK } else { 1 } {
                    large.push((id, total));
                }
            }
        }
        self.traced_pools.extend(in_use.keys());
        let pools = in_use.into_iter().filter_map(|((pool, memory), bytes)| {
            let key = (Arc::from(follower.names.get(&pool)?.as_str()), Memory::from_code(memory)?);
            Some((key, Reserve { reserved: 0, in_use: Some(bytes) }))
        });
        snapshot.pools = pools.collect();
        large.sort_by_key(|(_, total)| Reverse(total.bytes));
        large
    }

    fn name(&mut self, sites: HashMap<u32, Total>, namer: &Namer) -> Result<(), Cause> {
        if sites.is_empty() {
            return Ok(());
        }
        let trace = self.follower.excerpt(&sites.keys().copied().collect::<Vec<_>>())?;
        let mut stacks = Stacks::default();
        let sizes = trace.sites.iter().map(|site| block_size(sites[&site.id]));
        let calls: Vec<_> = calls(&trace, &mut stacks, &namer.symbolizer).into_iter().zip(sizes).collect();
        let identities = identify(&calls, &mut stacks, &namer.knowledge, &namer.symbolizer);
        for (site, identity) in trace.sites.iter().zip(identities) {
            let place = (namer.describe)(&stacks, identity.location).into();
            self.lines.insert(site.id, Line { place, memory: memory(site), reserve_of: identity.reserve_of });
        }
        Ok(())
    }

    fn add_reserves(&mut self, sites: &[(u32, Total)]) {
        for (id, total) in sites {
            if let Some(Line { reserve_of: Some(pool), memory, .. }) = self.lines.get(id) {
                let reserve = self.snapshot.pools.entry((pool.clone(), *memory)).or_default();
                reserve.reserved = reserve.reserved.saturating_add(total.bytes);
            }
        }
        self.snapshot.pools.retain(|_, reserve| reserve.reserved != 0 || reserve.in_use != Some(0));
    }

    fn list_rising(&mut self, sites: &[(u32, Total, Rate)]) {
        let Snapshot { pools, rising, .. } = &mut self.snapshot;
        // Where a pool's blocks are seen, the line that keeps them says more than the one that refills it.
        let is_refill = |line: &Line| {
            let pool = line.reserve_of.clone().and_then(|pool| pools.get(&(pool, line.memory)));
            pool.is_some_and(|reserve| reserve.in_use.is_some())
        };
        rising.clear();
        for (id, total, rate) in sites {
            if let Some(line) = self.lines.get(id).filter(|line| !is_refill(line)) {
                let (sum, speed) = rising.entry(line.clone()).or_default();
                *sum += *total;
                *speed += *rate;
            }
        }
    }
}

fn memory(site: &Site) -> Memory {
    Memory::from_code(site.memory).unwrap_or(Memory::Host)
}

fn block_size(total: Total) -> u64 {
    total.bytes / total.objects.max(1)
}
