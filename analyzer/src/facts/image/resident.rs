//! Resident memory beside the traced total.

use foldhash::HashMap;
use gpuleak_format::{Header, Memory, Resident, ScanKind, Site};

use crate::facts::growth::Timeline;
use crate::read::{IdMap, Trace};
use crate::util::total::Total;

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub time: u64,
    pub resident: u64,
    /// Host blocks and mappings, at their full size.
    pub traced: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// In order. It is empty if the shim took none.
    pub all: Vec<Reading>,
    /// The time that the other figures are of. For a forked Python that is the end of its work, since
    /// finalization drops what it inherited, and writes to the rest.
    pub time: u64,
    /// What `malloc` holds free, if that was measured near the end.
    pub malloc_free: Option<u64>,
    /// Likewise, what the traced blocks take beyond their size, and how much of them is not resident.
    pub overhead: Option<u64>,
    pub untouched: Option<u64>,
    /// In a forked child, the resident memory that came from its parent, and the part that has been copied.
    pub inherited: Option<u64>,
    pub copied: Option<u64>,
}

pub(super) fn readings(trace: &Trace, timeline: &Timeline) -> Readings {
    let gauge = |name: &str| {
        let site = trace
            .sites
            .iter()
            .find(|site| site.flags & Site::GAUGE != 0 && trace.name(site.api) == Some(name))?;
        Some((site.id, trace.tallies.get(site.id).map_or(0, |total| total.bytes)))
    };
    let Some((site, latest)) = gauge("resident") else { return Readings::default() };
    let history = trace.history(site);
    let earlier = history.points().iter().map(|point| (point.time, point.bytes));
    let mut moments: Vec<(u64, u64)> =
        earlier.filter(|&(time, _)| time < timeline.end).chain([(timeline.end, latest)]).collect();
    moments.extend(seen_from_outside(&trace.residents, &moments));
    moments.sort_by_key(|&(time, _)| time);

    let mut changes = vec![0i128; moments.len() + 1];
    let mut counts = vec![0u32; trace.histories.count()];
    for same in trace.sites.chunk_by(|a, b| a.id == b.id).filter(|same| is_traced(&same[same.len() - 1])) {
        counts[trace.histories.number(same[0].id)] += 1;
    }
    for (points, count) in trace.histories.all().zip(counts) {
        let mut before = 0;
        for point in points {
            changes[moments.partition_point(|&(time, _)| time < point.time)] += i128::from(count)
                * (i128::from(point.bytes) - i128::from(std::mem::replace(&mut before, point.bytes)));
        }
    }
    let mut traced = 0;
    let all = moments.into_iter().zip(changes).map(|((time, resident), change)| {
        traced += change;
        Reading { time, resident, traced: traced.try_into().unwrap_or(u64::MAX) }
    });

    // It is measured during a scan, and says little about a much later moment.
    let scan = trace.scans.iter().rfind(|scan| scan.kind != ScanKind::Teardown);
    let stale_after = (timeline.end / 16).max(1_000_000_000);
    let fresh =
        scan.is_some_and(|scan| trace.header.checkpoint_time.saturating_sub(scan.scan.time) <= stale_after);
    let is_forked_python = trace.header.flags & Header::FORKED != 0
        && trace.scans.iter().any(|scan| scan.kind == ScanKind::EndOfWork);
    let end_of_work = Some(trace.header.end_of_work).filter(|_| is_forked_python);
    let value = |name, time: Option<u64>| {
        let (site, latest) = gauge(name)?;
        Some(time.map_or(latest, |time| trace.history(site).at(time).bytes))
    };
    // What that moment's scan measured is at the last checkpoint, which comes before the scan at exit.
    let [malloc_free, overhead, untouched] = ["malloc-free", "overhead", "untouched"]
        .map(|name| value(name, end_of_work.map(|_| timeline.end)).filter(|_| fresh));
    let [inherited, copied] = ["inherited", "copied"].map(|name| value(name, end_of_work));
    let time = end_of_work.unwrap_or(timeline.end);
    Readings { all: all.collect(), time, malloc_free, overhead, untouched, inherited, copied }
}

pub(super) fn overheads(trace: &Trace, sources: &IdMap) -> HashMap<usize, Total> {
    let mut overheads = HashMap::<usize, Total>::default();
    for (&site, &overhead) in trace.overheads.iter().filter(|(_, overhead)| overhead.objects != 0) {
        if let Some(source) = site.try_into().ok().and_then(|site| sources.get(site)) {
            *overheads.entry(source as usize).or_default() += overhead;
        }
    }
    overheads
}

/// The launcher's readings of each large rise that the shim saw only the ends of.
fn seen_from_outside(outside: &[Resident], own: &[(u64, u64)]) -> Vec<(u64, u64)> {
    let leaps = own.iter().scan((0, 0), |before, &after| Some((std::mem::replace(before, after), after)));
    let leaps = leaps.filter(|(before, after)| after.1.saturating_sub(before.1) >= Resident::LARGE_RISE);
    let within = |(before, after): ((u64, u64), (u64, u64))| {
        let readings = outside.iter().filter(|reading| before.0 < reading.time && reading.time < after.0);
        let mut readings: Vec<_> =
            readings.map(|reading| (reading.time, reading.bytes.clamp(before.1, after.1))).collect();
        // The two clocks can differ a little. A last fall is the release that followed the shim's reading.
        while matches!(readings[..], [.., earlier, last] if last.1 < earlier.1) {
            readings.pop();
        }
        readings
    };
    leaps.flat_map(within).collect()
}

fn is_traced(site: &Site) -> bool {
    matches!(Memory::from_code(site.memory), Some(Memory::Host | Memory::Mapped))
        && site.flags & (Site::GAUGE | Site::POOL_BLOCK | Site::PYTHON_OBJECT | Site::VIEW) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_that_the_launcher_dates_too_early_is_no_dip_in_the_rise() {
        const MIB: u64 = 1 << 20;
        let outside = [(10, 90), (20, 80), (30, 200), (38, 144), (39, 20), (45, 0)]
            .map(|(time, size)| Resident { time, bytes: size * MIB });
        let seen = seen_from_outside(&outside, &[(1, 0), (40, 200 * MIB), (50, 0)]);
        assert_eq!(seen, [(10, 90 * MIB), (20, 80 * MIB), (30, 200 * MIB)]);
    }
}
