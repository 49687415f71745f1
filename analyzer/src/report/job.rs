//! A parallel job, and how its ranks compare.

use std::collections::{BTreeMap, BTreeSet};

use gpuleak_format::{Launcher, Memory, Rank};

use super::{Finding, Process, Report};
use crate::read::jobs::{RankSet, Selection};
use crate::util::total::Total;

pub struct Job {
    /// That of the rank that began first. It has the job's launcher, id and size.
    pub first: Rank,
    /// The ranks that there should be traces of.
    pub expected: RankSet,
    /// For each rank that has a trace, the index of its first process's last image.
    pub ranks: BTreeMap<u32, usize>,
    /// The most telling first.
    pub outliers: Vec<Outlier>,
}

/// Ranks that differ from the rest of their job.
pub struct Outlier {
    pub ranks: RankSet,
    pub difference: Difference,
    /// The most that one of them has.
    pub amount: u64,
    /// The median of the job's ranks.
    pub usual: u64,
    /// Whether those count objects, and not bytes.
    pub in_objects: bool,
}

pub enum Difference {
    /// No other rank has these findings. The largest is first.
    OnlyLeaks {
        findings: Vec<usize>,
    },
    LeaksMore {
        finding: usize,
    },
    /// Memory that is no leak.
    HoldsMore {
        memory: Memory,
    },
}

/// One rank's part of a finding.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub total: Total,
    /// Its memory together with what its handles cost.
    pub weight: u64,
}

impl Job {
    pub fn launcher_name(&self) -> &'static str {
        match Launcher::from_code(self.first.launcher) {
            Some(Launcher::Torchrun) => "torchrun",
            Some(Launcher::OpenMpi) => "open-mpi",
            Some(Launcher::Pmi) => "pmi",
            Some(Launcher::Slurm) => "slurm",
            Some(Launcher::Other) | None => "other",
        }
    }

    /// Such as `1234.0`. Other launchers' ids mean nothing to a reader, and are kept only as hashes.
    pub fn slurm_id(&self) -> Option<String> {
        (self.first.launcher == Launcher::Slurm as u32)
            .then(|| format!("{}.{}", self.first.job, self.first.step))
    }

    pub fn traced(&self) -> RankSet {
        self.ranks.keys().copied().collect()
    }

    pub fn missing(&self) -> RankSet {
        self.expected.without(&self.traced())
    }
}

impl Report {
    /// For a report of some ranks, on purpose.
    pub fn expect_only(&mut self, selection: &Selection) {
        if selection.own_ranks {
            self.expect_own_ranks();
        }
        let Some(ranks) = &selection.ranks else { return };
        for job in &mut self.jobs {
            job.expected = job.expected.without(&job.expected.without(ranks));
        }
    }

    /// For the report of a command that has just run. If that was one rank, or the launcher of one
    /// machine's ranks, the job's others are not its to answer for.
    pub fn expect_own_ranks(&mut self) {
        for job in &mut self.jobs {
            let Rank { number, local_number, local_size, .. } = job.first;
            if job.ranks.values().any(|&index| self.processes[index].is_main()) {
                job.expected = job.traced();
            } else if local_size != 0 {
                let start = number.saturating_sub(local_number);
                job.expected = RankSet::of_ranges(Some(start..start.saturating_add(local_size)));
            }
        }
    }

    /// What each rank has of a finding. It is empty outside a job.
    pub fn shares(&self, finding: &Finding) -> BTreeMap<u32, Share> {
        let mut shares = BTreeMap::<u32, Share>::new();
        for (process, group) in self.members(finding) {
            if let Some(rank) = process.rank() {
                let share = shares.entry(rank).or_default();
                share.total += group.total;
                share.weight = share.weight.saturating_add(group.weight());
            }
        }
        shares
    }

    /// The ranks that have a finding. It is empty outside a job.
    pub fn ranks_of(&self, finding: &Finding) -> RankSet {
        self.members(finding).filter_map(|(process, _)| process.rank()).collect()
    }

    /// Such as `worker (rank 2, pid 7)`, `ranks 0-3, 7` or `worker (pid 7) and 2 other processes`.
    pub fn whose<'p>(&self, processes: impl IntoIterator<Item = &'p Process>) -> Option<String> {
        let mut seen = BTreeSet::new();
        let distinct = processes.into_iter().filter(|&each| seen.insert(std::ptr::from_ref(each)));
        whose(&distinct.map(|process| (process.rank(), process.label())).collect::<Vec<_>>())
    }

    /// The process that a report is named for: the main program of the latest run or, if that run
    /// has a job, its lowest rank.
    pub fn subject(&self) -> Option<&Process> {
        let main = self.processes.iter().rfind(|process| process.is_main()).or(self.processes.first())?;
        let lowest = self.jobs.iter().filter_map(|job| Some(&self.processes[*job.ranks.values().next()?]));
        lowest.rev().find(|process| process.run == main.run).or(Some(main))
    }
}

/// [`Report::whose`], from the rank and the label of each process.
pub fn whose(processes: &[(Option<u32>, String)]) -> Option<String> {
    let ranks: RankSet = processes.iter().filter_map(|(rank, _)| *rank).collect();
    let (first, others) = match processes {
        [] => return None,
        [(_, label), rest @ ..] if ranks.is_empty() || rest.is_empty() => (label.clone(), rest.len()),
        _ => (ranks.named(), processes.iter().filter(|(rank, _)| rank.is_none()).count()),
    };
    Some(match others {
        0 => first,
        1 => format!("{first} and 1 other process"),
        _ => format!("{first} and {others} other processes"),
    })
}
