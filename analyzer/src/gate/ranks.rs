//! What a parallel job's evidence lacks.

use std::collections::BTreeMap;

use super::Filter;
use super::evidence::{unchecked, why_unchecked};
use crate::knowledge::Launching;
use crate::read::jobs::RankSet;
use crate::report::{Job, Report};

const NEEDS: &str = "Each needs LD_PRELOAD, a dynamically linked program, and a folder that all can write.";

/// A sentence each, however many ranks there are.
pub fn doubts(report: &Report, filter: &Filter) -> Vec<String> {
    let has_ranks = |run| report.processes.iter().any(|process| process.run == run && process.job.is_some());
    let idle = report.processes.iter().rfind(|process| {
        process.launching == Some(Launching::Launcher) && filter.counts(process) && !has_ranks(process.run)
    });
    let idle = idle.map(|launcher| format!("No rank that {} started was traced. {NEEDS}", launcher.label()));
    idle.into_iter().chain(report.jobs.iter().flat_map(|job| of_job(job, report))).collect()
}

fn of_job(job: &Job, report: &Report) -> Vec<String> {
    let mut alike = BTreeMap::<String, Vec<u32>>::new();
    for (&rank, &index) in &job.ranks {
        if let Some(why) = why_unchecked(&report.processes[index]) {
            alike.entry(why).or_default().push(rank);
        }
    }
    let unchecked = alike.into_iter().filter_map(|(why, ranks)| match ranks[..] {
        [only] => unchecked(&report.processes[job.ranks[&only]]),
        _ => Some(format!(
            "Each of {} {why}, so there was no check for lost blocks.",
            RankSet::from_iter(ranks).named()
        )),
    });
    let missing = Some(job.missing())
        .filter(|missing| !missing.is_empty())
        .map(|missing| format!("There is no trace of {} of {}. {NEEDS}", missing.named(), job.first.size));
    missing.into_iter().chain(unchecked).collect()
}
