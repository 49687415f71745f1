//! Works out what each site had at each peak. `format/src/peaks.rs` has the rule.

use foldhash::HashMap;
use gpuleak_format::{self as format, Memory, PeakShare, SavedTally, Tally};

use super::tallies::{Shares, Tallies, sum};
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
    tallies: HashMap<TallyId, Shares>,
    /// Only those with the highest number so far, which is `saved_number`.
    saved: HashMap<TallyId, Shares>,
    saved_number: u64,
}

fn shares_of(tally: &Tally) -> (TallyId, Shares) {
    ((tally.first_site, tally.recorder), Shares::of(tally))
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
            let mut totals = if memory == Memory::Host && record.pool == 0 {
                if self.saved_number >= record.number {
                    self.tallies.extend(self.saved.drain());
                }
                self.tallies.drain().map(|(_, shares)| shares).collect::<Tallies>().totals()
            } else {
                let then = shares.remove(&record.id).into_iter().flatten().filter_map(|(share, saved)| {
                    let then = if saved.number >= record.number { saved.share } else { share.now };
                    Some((share.site.try_into().ok()?, then))
                });
                sum(&mut then.collect::<Vec<_>>()).collect()
            };
            totals.retain(|(_, total)| total.bytes != 0);
            Some(Peak { record: *record, memory, totals })
        };
        self.peaks.iter().filter_map(peak).collect()
    }
}
