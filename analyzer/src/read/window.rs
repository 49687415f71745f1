//! Narrows a running process's trace to a window of time, as if the program had done nothing else.
//!
//! The window has readings of its own, since the trace's 64 points for each site are spread over
//! the life of the process, and a test's few milliseconds fall between two of them.

use std::collections::BTreeMap;
use std::fs::File;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Failure, Finding, Header, Holder, Point, Reach, ScanKind, Site, TALLY_SITES};

use super::histories::HistoryTree;
use super::meter::{Figures, Meter};
use super::{Cause, Liveness, ScanResult, Totals, Trace};
use crate::util::total::Total;

/// Fewer samples of small objects say nothing about their pace.
const FEWEST_SAMPLES: u64 = 16;
const MOST_EVEN_STEPS: u64 = 64;

pub struct Window {
    meter: Meter,
    first: Figures,
    last: Figures,
    /// What each site had gained since the start, at each reading that found a change.
    gains: BTreeMap<u32, Vec<(u64, Total)>>,
    /// How far it has got, in any unit.
    progress: u64,
    /// The time of the last checkpoint before it.
    began: u64,
}

impl Window {
    /// Begins now. `header` is that of `trace`.
    pub fn begin(trace: File, header: &Header) -> Result<Window, Cause> {
        let mut meter = Meter::new(trace);
        let (first, last) = (meter.read()?, Figures::default());
        Ok(Window { meter, first, last, gains: BTreeMap::new(), progress: 0, began: header.checkpoint_time })
    }

    pub fn take_reading(&mut self, progress: u64) -> Result<(), Cause> {
        let now = self.meter.read()?;
        for (first_site, totals) in &now.totals {
            let start = self.first.totals.get(first_site).unwrap_or(&[[0; 2]; TALLY_SITES]);
            let before = self.last.totals.get(first_site).unwrap_or(start);
            for (index, site) in (*first_site..=u32::MAX).enumerate().take(TALLY_SITES) {
                if totals[index] != before[index] && !self.meter.gauges.contains(&site) {
                    let gain = |of: usize| totals[index][of].saturating_sub(start[index][of]).max(0) as u64;
                    let total = Total { bytes: gain(0), objects: gain(1) };
                    self.gains.entry(site).or_default().push((progress, total));
                }
            }
        }
        (self.last, self.progress) = (now, progress);
        Ok(())
    }

    /// What the sites now hold beyond the most that each did in the first half.
    pub fn late_gain(&self) -> Total {
        let beyond = |gains: &[(u64, Total)]| {
            let early = gains.iter().filter(|(progress, _)| *progress <= self.progress / 2);
            latest(gains).less(early.map(|(_, total)| *total).max().unwrap_or_default())
        };
        let exact = self.gains.iter().filter(|(site, _)| !self.meter.small_objects.contains(site));
        exact.map(|(_, gains)| beyond(gains)).sum()
    }

    /// For when an exact count has shown that Python's small objects are level, so that any gain in their samples is chance.
    pub fn forget_small_objects(&mut self) {
        self.gains.retain(|site, _| !self.meter.small_objects.contains(site));
    }

    /// For when an exact count has shown that they grow. The samples then only have to tell where, and the
    /// gaps that chance leaves between them must not look like a rise that ends.
    pub fn even_out_small_objects(&mut self) {
        let sampled = self.gains.iter_mut().filter(|(site, _)| self.meter.small_objects.contains(site));
        for (_, gains) in sampled.filter(|(_, gains)| could_be_steady(gains, self.progress)) {
            let (Total { bytes, objects }, end) = (latest(gains), self.progress);
            let steps = objects.min(MOST_EVEN_STEPS);
            let step = |step: u64| {
                (end * step / steps, Total { bytes: bytes * step / steps, objects: objects * step / steps })
            };
            *gains = (1..=steps).map(step).collect();
        }
    }

    /// Leaves only the window in `trace`, whose latest scan came just after the last reading. A unit
    /// of progress becomes `pace` nanoseconds, so that no stall of the machine bends a curve.
    pub fn narrow(&self, trace: &mut Trace, pace: u64) {
        // The process's resident memory is no part of a window.
        trace.sites.retain(|site| site.flags & Site::GAUGE == 0);
        trace.index();
        let (mut histories, mut tallies) = (HistoryTree::default(), HashMap::default());
        for (&id, gains) in &self.gains {
            let Some(site) = trace.site(id) else { continue };
            let weight = site.weight();
            for &(progress, gain) in gains {
                let [bytes, objects] = [gain.bytes, gain.objects].map(|each| each.saturating_mul(weight));
                histories.add(id, Point { time: progress.saturating_mul(pace), bytes, objects, low: bytes });
                tallies.insert(id, Total { bytes, objects });
            }
        }
        tallies.retain(|_, total| !total.is_empty());
        let end = self.progress.saturating_mul(pace);
        let last_scan = trace.interim_scan().filter(|result| result.scan.time > self.began).map(|result| {
            let scan = gpuleak_format::Scan { time: end, ..result.scan };
            ScanResult { kind: ScanKind::Exit, scan, findings: findings_of(&tallies, &result.findings) }
        });
        trace.scans.retain(|result| result.kind == ScanKind::Teardown && result.scan.time > self.began);
        trace.scans.extend(last_scan);
        trace.searches.retain(|(search, _)| search.time > self.began);
        trace.searches.drain(..trace.searches.len().saturating_sub(1));
        trace.searches.iter_mut().for_each(|(search, _)| (search.time, search.pause) = (end, 0));
        (trace.histories, trace.tallies, trace.failures) = (
            histories.finish(),
            Totals::new(tallies.into_iter().collect(), trace.sites.len()),
            self.failures().collect(),
        );
        trace.peaks.clear();
        (trace.marks, trace.liveness) = (None, Liveness::Dead);
        (trace.header.checkpoint_time, trace.header.end_of_work) = (end, 0);
        (trace.ticks, trace.calls, trace.header.tick, trace.header.calls) = Default::default();
        // It may be one of a test runner's workers.
        trace.header.flags |= Header::MAIN;
    }

    fn failures(&self) -> impl Iterator<Item = Failure> {
        let since = self.last.failures.iter().map(|(place, now)| match self.first.failures.get(place) {
            Some(then) => Failure {
                calls: now.calls.saturating_sub(then.calls),
                recovered: now.recovered.saturating_sub(then.recovered),
                ..*now
            },
            None => *now,
        });
        since.filter(|failure| failure.calls != 0)
    }
}

fn latest(gains: &[(u64, Total)]) -> Total {
    gains.last().map_or_else(Total::default, |(_, total)| *total)
}

/// Whether a site's samples could be drawn from a steady rise. A cache that turns over loses some, and one
/// that has filled gains none later.
fn could_be_steady(gains: &[(u64, Total)], end: u64) -> bool {
    let all = latest(gains).objects;
    let early = latest(&gains[..gains.partition_point(|(progress, _)| *progress <= end / 2)]).objects;
    gains.is_sorted_by_key(|(_, total)| total.objects) && all >= FEWEST_SAMPLES && all - early >= all / 4
}

/// What a scan says of each site's gain. Where a site has older blocks too, the gain is taken to be
/// among those that are held, as far as they go: what was lost earlier is never blamed again.
fn findings_of(gains: &HashMap<u32, Total>, all: &[Finding]) -> Vec<Finding> {
    let is_unreached =
        |finding: &Finding| matches!(Reach::from_code(finding.reach), Some(Reach::Lost | Reach::Indirect));
    let mut ours: Vec<Finding> =
        all.iter().filter(|finding| gains.contains_key(&finding.site)).copied().collect();
    ours.sort_by_key(is_unreached);
    let mut left = gains.clone();
    ours.retain_mut(|finding| {
        let left = left.entry(finding.site).or_default();
        (finding.bytes, finding.objects) = (finding.bytes.min(left.bytes), finding.objects.min(left.objects));
        *left = left.less(Total { bytes: finding.bytes, objects: finding.objects });
        finding.objects != 0 || !is_unreached(finding)
    });

    // The older blocks on the way to a root stay, with no bytes, to say who holds the new ones.
    let held: HashMap<u32, &Finding> = all
        .iter()
        .filter(|finding| !is_unreached(finding) && finding.holder_kind != 0)
        .map(|each| (each.site, each))
        .collect();
    let mut listed: HashSet<u32> = gains.keys().copied().collect();
    let mut next = 0;
    while let Some(finding) = ours.get(next) {
        let holder = (finding.holder_kind == Holder::Block as u16).then_some(finding.holder as u32);
        let older = holder.filter(|&site| listed.insert(site)).and_then(|site| held.get(&site));
        ours.extend(older.map(|older| Finding { bytes: 0, objects: 0, ..**older }));
        next += 1;
    }
    ours
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One sample at each of these calls, out of 1,000.
    fn samples(calls: impl Iterator<Item = u64>) -> Vec<(u64, Total)> {
        calls.zip(1..).map(|(call, objects)| (call, Total { bytes: 16 * objects, objects })).collect()
    }

    #[test]
    fn a_gap_at_the_end_is_chance_but_a_cache_is_no_steady_rise() {
        let mut turns_over = samples((1..=50).map(|each| each * 20));
        turns_over[30].1 = turns_over[28].1;
        assert!(could_be_steady(&samples((1..=50).map(|each| each * 16)), 1000));
        assert!(!could_be_steady(&samples((1..=50).map(|each| each * 11)), 1000));
        assert!(!could_be_steady(&samples((1..=5).map(|each| each * 200)), 1000));
        assert!(!could_be_steady(&turns_over, 1000));
    }
}
