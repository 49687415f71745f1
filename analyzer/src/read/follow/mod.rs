//! Follows a trace that its process is writing, at a cost that doesn't depend on what was read before.

mod index;
mod tail;

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashMap;
use gpuleak_format::{Device, Header, Name, Site, TALLY_SITES, Tag, Tally, UNKNOWN};
use zerocopy::{FromBytes, FromZeros};

use super::file::open;
use super::records::Record;
use super::{Cause, CommandLine, Liveness, Observation, Trace, parse};
use crate::util::total::{Total, saturating_sum};
use index::Index;
pub(super) use tail::Tail;

pub struct Follower {
    pub path: PathBuf,
    pub command: CommandLine,
    pub sites: Sites,
    pub names: HashMap<u32, String>,
    tail: Tail,
    index: Index,
}

/// In pages, since a framework has a million, and each reading goes through them in order.
#[derive(Default)]
pub struct Sites(HashMap<u32, Box<[Site; PAGE as usize]>>);

const PAGE: u32 = 64;

impl Sites {
    pub fn get(&self, id: u32) -> Option<&Site> {
        Some(&self.0.get(&(id / PAGE))?[(id % PAGE) as usize]).filter(|site| site.id != 0)
    }

    fn add(&mut self, site: Site) {
        let page = self.0.entry(site.id / PAGE).or_insert_with(|| Box::new(FromZeros::new_zeroed()));
        page[(site.id % PAGE) as usize] = site;
    }
}

/// How things stand at one moment.
pub struct Moment {
    /// The sites that have something outstanding, by id.
    pub totals: Vec<(u32, Total)>,
    /// What is in use on its cards, at their latest readings.
    pub on_cards: Option<u64>,
}

impl Follower {
    pub fn new(path: PathBuf) -> Follower {
        let (command, sites, names, index) = Default::default();
        Follower { path, command, sites, names, index, tail: Tail::new(&[Tag::Tally, Tag::Device]) }
    }

    /// The file is opened anew each time, which is when NFS shows what another machine has written.
    pub fn read(&mut self) -> Result<Moment, Cause> {
        let (file, header) = open(&self.path)?;
        let mut sums = BTreeMap::<u32, Box<[[i64; 2]; TALLY_SITES]>>::new();
        let mut devices = Vec::new();
        self.tail.read(&file, header.end, |record| {
            self.index.add(&record);
            let Record { tag, payload, .. } = record;
            match tag {
                Tag::Tally => {
                    let Ok((tally, _)) = Tally::read_from_prefix(payload) else { return };
                    if tally.shares.iter().any(|share| share.bytes != 0 || share.objects != 0) {
                        let sums = sums.entry(tally.first_site).or_insert_with(|| Box::new([[0; 2]; _]));
                        add_shares(sums, &tally);
                    }
                }
                Tag::Device => devices.extend(Device::read_from_prefix(payload).map(|(device, _)| device)),
                Tag::Site => {
                    if let Ok((site, _)) = Site::read_from_prefix(payload) {
                        self.sites.add(site);
                    }
                }
                Tag::Name => self.names.extend(Name::read_from_prefix(payload).map(|(name, text)| {
                    (
                        name.id,
                        String::from_utf8_lossy(text.get(..name.length as usize).unwrap_or(text)).into(),
                    )
                })),
                Tag::Outline | Tag::Command => _ = self.command.take(tag, payload),
                _ => {}
            }
        })?;
        let sums = sums.iter().flat_map(|(&first, sums)| (first..=u32::MAX).zip(sums.iter()));
        // A sum is negative for an instant while threads race.
        let totals =
            sums.filter(|(_, [bytes, objects])| *bytes > 0 || *objects > 0).map(|(site, figures)| {
                let [bytes, objects] = figures.map(|figure| figure.max(0) as u64);
                (site, Total { bytes, objects })
            });
        devices.sort_by_key(|device| (device.ordinal, std::cmp::Reverse(device.time)));
        devices.dedup_by_key(|device| device.ordinal);
        devices
            .retain(|device| device.used != UNKNOWN && device.source == gpuleak_format::Source::Nvml as u32);
        let on_cards =
            (!devices.is_empty()).then(|| saturating_sum(devices.iter().map(|device| device.used)));
        Ok(Moment { totals: totals.collect(), on_cards })
    }

    /// A trace that has only these sites, with their stacks and without their totals.
    pub fn excerpt(&self, sites: &[u32]) -> Result<Trace, Cause> {
        let (file, header): (_, Header) = open(&self.path)?;
        let records = self.index.excerpt(&file, sites.iter().filter_map(|&id| self.sites.get(id)))?;
        parse::parse(records, header, Observation { liveness: Liveness::Alive, time: 0 }, None)
    }
}

/// Adds one thread's bytes and objects to those of the others.
pub(super) fn add_shares(sums: &mut [[i64; 2]; TALLY_SITES], tally: &Tally) {
    for (sum, share) in sums.iter_mut().zip(&tally.shares) {
        *sum = [sum[0].wrapping_add(share.bytes), sum[1].wrapping_add(share.objects)];
    }
}
