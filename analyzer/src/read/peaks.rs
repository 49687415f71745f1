//! Works out what each site had at each peak. `format/src/peaks.rs` has the rule.

use foldhash::HashMap;
use gpuleak_format::{self as format, Memory, PeakShare, SavedTally, Share, TALLY_SITES, Tally};

use crate::util::total::Total;

pub struct Peak {
    pub record: format::Peak,
    pub memory: Memory,
    /// By site. For host memory it has the sites of every other kind too.
    pub totals: Vec<(u32, Total)>,
}

/// A tally's `first_site` and `recorder`.
type TallyId = (u32, u32);

#[derive(Default)]
pub(super) struct PeakRecords {
    pub peaks: Vec<format::Peak>,
    pub shares: Vec<PeakShare>,
    tallies: HashMap<TallyId, Vec<(u32, Share)>>,
    /// Only those with the highest number so far, which is `saved_number`.
    saved: HashMap<TallyId, Vec<(u32, Share)>>,
    saved_number: u64,
}

fn shares_of(tally: &Tally) -> (TallyId, Vec<(u32, Share)>) {
    let shares = (tally.first_site..=u32::MAX).zip(tally.shares).take(TALLY_SITES);
    let shares = shares.filter(|(_, share)| share.bytes != 0 || share.objects != 0);
    ((tally.first_site, tally.recorder), shares.collect())
}

impl PeakRecords {
    pub fn take_tally(&mut self, tally: &Tally) {
        if !self.peaks.is_empty() {
            self.tallies.extend([shares_of(tally)]);
        }
    }

    pub fn take_saved(&mut self, SavedTally { number, tally }: &SavedTally) {
        if *number > self.saved_number {
            self.saved.clear();
            self.saved_number = *number;
        }
        if *number == self.saved_number {
            self.saved.extend([shares_of(tally)]);
        }
    }

    pub fn finish(mut self) -> Vec<Peak> {
        let mut shares = HashMap::<u32, Vec<_>>::default();
        for share in &self.shares {
            for (peak, saved) in share.peaks.into_iter().zip(&share.saved).filter(|&(peak, _)| peak != 0) {
                shares.entry(peak).or_default().push((share, saved));
            }
        }
        let peak = |record: &format::Peak| {
            let memory = Memory::from_code(record.memory.try_into().ok()?)?;
            let totals = if memory == Memory::Host && record.pool == 0 {
                if self.saved_number >= record.number {
                    self.tallies.extend(self.saved.drain());
                }
                sum(self.tallies.drain().flat_map(|(_, shares)| shares))
            } else {
                sum(shares.remove(&record.id).into_iter().flatten().filter_map(|(share, saved)| {
                    let then = if saved.number >= record.number { saved.share } else { share.now };
                    Some((share.site.try_into().ok()?, then))
                }))
            };
            Some(Peak { record: *record, memory, totals })
        };
        self.peaks.iter().filter_map(peak).collect()
    }
}

/// In the order of the sites. A share is negative where a thread freed what another allocated.
fn sum(shares: impl Iterator<Item = (u32, Share)>) -> Vec<(u32, Total)> {
    let mut shares: Vec<_> = shares.collect();
    shares.sort_unstable_by_key(|&(site, _)| site);
    let total = |same: &[(u32, Share)]| {
        let add = |figure: fn(&Share) -> i64| {
            same.iter().map(|(_, share)| figure(share)).fold(0, i64::wrapping_add).max(0) as u64
        };
        (same[0].0, Total { bytes: add(|share| share.bytes), objects: add(|share| share.objects) })
    };
    shares.chunk_by(|a, b| a.0 == b.0).map(total).filter(|(_, total)| total.bytes != 0).collect()
}
