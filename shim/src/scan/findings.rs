//! Sums the marked nodes by site, and writes that to the trace.

use super::graph::{Graph, Mark, Node};
use super::marking::Origin;
use super::world::World;
use crate::record::Image;
use crate::record::registry::{Object, Registry, Space};
use crate::store::scratch::Scratch;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use gpuleak_format::{Finding, Frame, Holder, Item, Reach, Scan, ScanKind, Tag};
use zerocopy::{FromZeros, IntoBytes};

/// The most findings in one record.
const BATCH: usize = 512;
const REACHES: [Reach; 4] = [Reach::Reachable, Reach::Lost, Reach::Indirect, Reach::Exempt];

/// One value for each site that has nodes, found by the site's id.
pub struct BySite<T: Copy> {
    first_site: u32,
    /// One more than the index in `values`, or 0.
    places: Scratch<u32>,
    values: Scratch<(u32, T)>,
}

impl<T: Copy> BySite<T> {
    pub fn new(image: &Image) -> Option<Self> {
        let first_site = image.sites.first;
        Some(BySite {
            first_site,
            places: Scratch::zeroed((image.sites.end() - first_site) as usize)?,
            values: Scratch::new(),
        })
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.values.iter().map(|(_, value)| value)
    }

    fn get(&self, site: u32) -> Option<&T> {
        let place = *self.places.get(site.checked_sub(self.first_site)? as usize)?;
        self.values.get(place.checked_sub(1)? as usize).map(|(_, value)| value)
    }

    /// `None` for a site that is not this image's, and if memory ran out.
    #[inline(always)]
    pub fn entry(&mut self, site: u32, initial: impl FnOnce() -> T) -> Option<&mut T> {
        let place = self.places.get_mut(site.checked_sub(self.first_site)? as usize)?;
        if *place == 0 {
            self.values.push((site, initial()))?;
            *place = self.values.len() as u32;
        }
        self.values.get_mut(*place as usize - 1).map(|(_, value)| value)
    }
}

/// For each site, what pointed to the first of its nodes that was found reachable, and indirect.
pub struct Holders(BySite<[Option<Origin>; 2]>);

impl Holders {
    pub fn new(image: &Image) -> Option<Self> {
        BySite::new(image).map(Holders)
    }

    #[inline(always)]
    pub fn offer(&mut self, node: &Node, origin: Origin) {
        if node.mark != Mark::Unreachable
            && let Some(origins) = self.0.entry(node.stamp.site(), || [None; 2])
        {
            origins[usize::from(node.mark == Mark::Indirect)].get_or_insert(origin);
        }
    }

    fn of(&self, image: &Image, site: u32, reach: Reach) -> (Holder, u64) {
        let origins = self.0.get(site).filter(|_| matches!(reach, Reach::Reachable | Reach::Indirect));
        match origins.and_then(|origins| origins[usize::from(reach == Reach::Indirect)]) {
            None => (Holder::None, 0),
            Some(Origin::Thread(thread)) => (Holder::Thread, thread.into()),
            Some(Origin::Site(site)) if site >= image.sites.first => (Holder::Block, site.into()),
            Some(Origin::Site(_)) => (Holder::Untraced, 0),
            Some(Origin::Address(address)) => match image.unwinder.module_without_waiting(address) {
                Some(module) => (Holder::Global, Frame::native(module, address as u64).0),
                None => (Holder::Untraced, 0),
            },
        }
    }
}

pub fn write(
    image: &Image,
    registry: &Registry,
    graph: &Graph,
    holders: &Holders,
    world: &World,
    kind: ScanKind,
    context: u32,
) -> Option<Unconfirmed> {
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    let own_sites = image.sites.first..image.sites.end();
    // Nearly every site has only one reach.
    let new = || BySite::<[u64; 2]>::new(image);
    let mut sums: [_; REACHES.len()] = [new()?, new()?, new()?, new()?];
    let mut count = |node: &Node, object: Option<Object>, bytes: i64, objects: i64| {
        let reach = match node.mark {
            _ if node.stamp.is_exempt() && (node.mark != Mark::Reachable || node.stamp.is_opaque()) => {
                Reach::Exempt
            }
            Mark::Reachable => Reach::Reachable,
            Mark::Indirect => Reach::Indirect,
            _ => Reach::Lost,
        };
        let lost_in_context = object.is_some_and(|object| object.context == context)
            && matches!(reach, Reach::Lost | Reach::Indirect);
        if own_sites.contains(&node.stamp.site()) && (kind != ScanKind::Teardown || lost_in_context) {
            let sum = sums.get_mut(reach as usize - 1)?.entry(node.stamp.site(), Default::default)?;
            *sum = [sum[0].saturating_add_signed(bytes), sum[1].saturating_add_signed(objects)];
        }
        Some(())
    };
    for node in graph.nodes.iter() {
        let object = node.space.and_then(|space| registry.get(space, node.start));
        count(
            node,
            object,
            object.map_or(node.extent.wrapping_sub(node.extra.into()) as i64, |object| object.bytes as i64),
            1,
        )?;
    }
    // A chunk's bytes are its own, and no longer its container's.
    for chunk in registry.objects(Space::Chunk) {
        if let Some((node, container)) =
            graph.container_of(&chunk).and_then(|index| graph.nodes.get(index)).zip(chunk.container)
        {
            count(node, Some(chunk), -(chunk.bytes as i64), -i64::from(container.whole))?;
        }
    }

    let all = REACHES.into_iter().zip(&sums).flat_map(|(reach, sums)| {
        sums.values.iter().filter(|(_, [_, objects])| *objects != 0).map(move |&(site, [bytes, objects])| {
            let (holder_kind, holder) = holders.of(image, site, reach);
            Finding { site, reach: reach as u16, holder_kind: holder_kind as u16, holder, bytes, objects }
        })
    });
    let (id, mut findings) = (LAST_ID.fetch_add(1, Relaxed) + 1, 0);
    let (mut all, mut room) = (all.peekable(), Scratch::zeroed(BATCH * Finding::LONGEST)?);
    while all.peek().is_some() {
        let batch = all.by_ref().take(BATCH).inspect(|_| findings += 1);
        image.trace.append_packed(Tag::PackedFindings, (id, 0), batch, &mut room)?;
    }
    let mut scan = Scan { id, time: image.trace.now(), findings, kind: kind as u32, ..Scan::new_zeroed() };
    (scan.threads, scan.threads_partly_seen) = (world.threads().count() as u32, world.partly_seen() as u64);
    Some(Unconfirmed(scan))
}

/// Findings that are in the trace, and don't count yet.
pub struct Unconfirmed(Scan);

impl Unconfirmed {
    pub fn confirm(self, image: &Image) -> Option<()> {
        image.trace.append(Tag::Scan, &[self.0.as_bytes()])
    }
}
