//! Puts processes into their jobs, and finds the ranks that differ.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpuleak_format::Header;

use crate::read::jobs::{Membership, RankSet};
use crate::report::{Difference, Finding, Job, MEMORIES, Outlier, Process, Verdict};
use crate::util::total::saturating_sum;

/// A rank differs if it has this many times the median rank's share of a leak,
const LEAKS_MORE: u64 = 3;
/// or this many times its memory of one kind, and also so much more.
const HOLDS_MORE: u64 = 2;
const MORE_BYTES: u64 = 1 << 20;
const MORE_HANDLES: u64 = 16;

/// A figure for each rank.
type Amounts = BTreeMap<u32, u64>;

/// `processes` are in the order in which they began. Sets the `job` and `run` of each.
pub fn jobs(processes: &mut [Process], findings: &[Finding]) -> Vec<Job> {
    let membership = Membership::of(processes.iter().map(|process| &process.header));
    let job = |ranks: &Vec<Header>| Job {
        first: ranks[0].rank,
        expected: RankSet::of_ranges(Some(0..ranks[0].rank.size)),
        ranks: BTreeMap::new(),
        outliers: Vec::new(),
    };
    let mut jobs: Vec<Job> = membership.jobs.iter().map(job).collect();
    for (index, process) in processes.iter_mut().enumerate() {
        (process.job, process.run) = (membership.job(&process.header), membership.run(&process.header));
        if let Some(job) = process.job.filter(|_| process.is_rank_main()) {
            jobs[job].ranks.insert(process.header.rank.number, index);
        }
    }
    for (index, job) in jobs.iter_mut().enumerate() {
        // A rank that was killed has no lost blocks to show, and still holds what the others freed.
        let (checked, unchecked): (Amounts, Amounts) =
            job.ranks.keys().map(|&rank| (rank, 0)).partition(|(rank, _)| processes[job.ranks[rank]].checked);
        let peers =
            Peers { processes, job: index, zeros: if checked.len() > 1 { checked } else { unchecked } };
        if peers.zeros.len() > 1 {
            job.outliers = peers.by_leaks(findings);
            job.outliers.extend(peers.by_holdings());
        }
    }
    jobs
}

/// The ranks of one job that can be compared.
struct Peers<'a> {
    processes: &'a [Process],
    job: usize,
    zeros: Amounts,
}

impl Peers<'_> {
    fn add_up<'p>(&self, parts: impl Iterator<Item = (&'p Process, u64)>) -> Amounts {
        let mut amounts = self.zeros.clone();
        for (process, amount) in parts.filter(|(process, _)| process.job == Some(self.job)) {
            amounts.entry(process.header.rank.number).and_modify(|sum| *sum = sum.saturating_add(amount));
        }
        amounts
    }

    fn by_leaks(&self, findings: &[Finding]) -> Vec<Outlier> {
        let mut outliers: Vec<Outlier> = Vec::new();
        for (index, finding) in findings.iter().enumerate() {
            let members = || {
                finding.groups.iter().map(|&(process, group)| {
                    (&self.processes[process], &self.processes[process].groups[group])
                })
            };
            let in_objects = members().all(|(_, group)| group.weight() == 0);
            let amounts = self.add_up(members().map(|(process, group)| {
                (process, if in_objects { group.total.objects } else { group.weight() })
            }));
            let difference = Difference::LeaksMore { finding: index };
            let Some(mut outlier) = far_above(&amounts, LEAKS_MORE, 1, difference, in_objects) else {
                continue;
            };
            if outlier.usual == 0 {
                // An unchecked rank that has it too must not be passed over by the word "only".
                let own = members().filter(|(process, _)| process.job == Some(self.job));
                outlier.ranks = own.filter_map(|(process, _)| process.rank()).collect();
                outlier.difference = Difference::OnlyLeaks { findings: vec![index] };
                let alike = |other: &&mut Outlier| {
                    (&other.ranks, other.usual, other.in_objects) == (&outlier.ranks, 0, in_objects)
                };
                if let Some(Outlier { difference: Difference::OnlyLeaks { findings }, amount, .. }) =
                    outliers.iter_mut().find(alike)
                {
                    findings.push(index);
                    *amount = amount.saturating_add(outlier.amount);
                    continue;
                }
            }
            outliers.push(outlier);
        }
        outliers.sort_by_key(|outlier| (outlier.in_objects, Reverse(outlier.amount - outlier.usual)));
        outliers
    }

    fn by_holdings(&self) -> impl Iterator<Item = Outlier> {
        MEMORIES.into_iter().filter_map(|memory| {
            let in_objects = memory == gpuleak_format::Memory::Handle;
            let held = |process: &Process| {
                let groups = process.groups.iter().filter(|group| {
                    group.memory == memory && !group.verdict.is_leak() && group.verdict != Verdict::Runtime
                });
                saturating_sum(
                    groups.map(|group| if in_objects { group.total.objects } else { group.weight() }),
                )
            };
            // What `exec` replaced is gone.
            let own = self.processes.iter().filter(|each| each.job == Some(self.job) && !each.was_replaced());
            let amounts = self.add_up(own.map(|process| (process, held(process))));
            let least = if in_objects { MORE_HANDLES } else { MORE_BYTES };
            far_above(&amounts, HOLDS_MORE, least, Difference::HoldsMore { memory }, in_objects)
        })
    }
}

/// The ranks that have `factor` times the median, and at least `least` more. They are at most half of all.
fn far_above(
    amounts: &Amounts,
    factor: u64,
    least: u64,
    difference: Difference,
    in_objects: bool,
) -> Option<Outlier> {
    let mut sorted: Vec<u64> = amounts.values().copied().collect();
    sorted.sort_unstable();
    let (amount, usual) = (*sorted.last()?, sorted[(sorted.len() - 1) / 2]);
    let is_far = |amount: u64| amount / factor >= usual && amount - usual >= least;
    let ranks: RankSet =
        amounts.iter().filter(|(_, amount)| is_far(**amount)).map(|(&rank, _)| rank).collect();
    (!ranks.is_empty()).then_some(Outlier { ranks, difference, amount, usual, in_objects })
}
