//! Which groups the JSON report lists. A framework's import alone leaves 100,000, whose stacks take gigabytes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpuleak_format::Memory;

use crate::report::{Group, LISTED_GROUPS, Peak, Process, Report, Verdict};
use crate::symbolize::stacks::Node;
use crate::util::total::Total;

/// Of a peak of host or mapped memory. The rest of a framework's are its imports, at 20 KB a stack.
const AT_HOST_PEAK: usize = 25;

/// The groups to list, in their order, and the sums of the rest.
pub fn groups(process: &Process, all: bool) -> (Vec<&Group>, BTreeMap<(Verdict, Memory), Total>) {
    let is_notable = |group: &Group| {
        all || group.verdict.is_leak() || group.verdict == Verdict::Suppressed || group.exemption.is_some()
    };
    let mut others = BTreeMap::<Memory, Vec<usize>>::new();
    for (index, group) in process.groups.iter().enumerate().filter(|(_, group)| !is_notable(group)) {
        others.entry(group.memory).or_default().push(index);
    }
    let (mut is_listed, mut omitted) = (vec![true; process.groups.len()], BTreeMap::new());
    if !process.omitted.is_empty() {
        omitted.insert((Verdict::Runtime, Memory::Host), process.omitted);
    }
    for mut indexes in others.into_values().filter(|indexes| indexes.len() > LISTED_GROUPS) {
        let rank = |&index: &usize| {
            let group = &process.groups[index];
            (Reverse((group.weight(), group.total)), index)
        };
        indexes.select_nth_unstable_by_key(LISTED_GROUPS, rank);
        for &index in &indexes[LISTED_GROUPS..] {
            let group = &process.groups[index];
            is_listed[index] = false;
            *omitted.entry((group.verdict, group.memory)).or_default() += group.total;
        }
    }
    let listed = process.groups.iter().zip(is_listed).filter_map(|(group, listed)| listed.then_some(group));
    (listed.collect(), omitted)
}

/// Likewise.
pub fn peak_groups(peak: &Peak, all: bool) -> (&[Group], Total) {
    let most = match peak.scope.memory {
        _ if all => usize::MAX,
        Memory::Host | Memory::Mapped if peak.scope.pool.is_none() => AT_HOST_PEAK,
        _ => LISTED_GROUPS,
    };
    let (listed, rest) = peak.groups.split_at(peak.groups.len().min(most));
    (listed, peak.omitted + rest.iter().map(|group| group.total).sum())
}

/// The stacks of all that is listed.
pub fn stacks(report: &Report, all: bool) -> Vec<Node> {
    let listed = report.processes.iter().flat_map(|process| {
        let at_peaks = process.peaks.iter().flat_map(move |peak| peak_groups(peak, all).0);
        groups(process, all).0.into_iter().chain(at_peaks)
    });
    listed.map(|group| group.location.stack.node).collect()
}
