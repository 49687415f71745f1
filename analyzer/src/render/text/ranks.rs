//! What the first screen says of a parallel job.

use std::collections::BTreeSet;
use std::io;

use gpuleak_format::Memory;

use super::Page;
use super::stack::brief;
use crate::read::padded_text;
use crate::render::words::{count, shorten, size};
use crate::report::{Difference, Finding, Job, Outlier, Report, Share, memory_name};

const OUTLIERS: usize = 4;

/// Such as `4 ranks`, or `3 of 4 ranks on 2 hosts, Slurm job 81.0`.
pub fn job_summary(report: &Report, job: &Job) -> String {
    let mut text = count(job.first.size.into(), "rank");
    match job.traced() {
        traced if traced.len() == job.first.size => {}
        traced if job.missing().is_empty() => text = format!("{} of {}", traced.named(), job.first.size),
        traced => text = format!("{} of {text}", traced.len()),
    }
    let hosts = hosts(report, job.ranks.values()).len();
    if hosts > 1 {
        text += &format!(" on {hosts} hosts");
    }
    text + &job.slurm_id().map_or_else(String::new, |id| format!(", Slurm job {id}"))
}

/// A sentence for each way in which some ranks differ from the rest of their job.
pub fn outliers(report: &Report) -> Vec<String> {
    let jobs = report.jobs.iter().rev();
    jobs.flat_map(|job| job.outliers.iter().map(|outlier| describe(report, job, outlier))).collect()
}

fn hosts<'a>(report: &Report, processes: impl Iterator<Item = &'a usize>) -> BTreeSet<String> {
    processes.map(|&index| padded_text(&report.processes[index].header.host)).collect()
}

fn describe(report: &Report, job: &Job, outlier: &Outlier) -> String {
    let figure = |amount| if outlier.in_objects { count(amount, "object") } else { size(amount) };
    let (amount, usual) = (figure(outlier.amount), figure(outlier.usual));
    let (verb, they, s, amount) = match outlier.ranks.len() {
        1 => ("differs", "it", "s", amount),
        _ => ("differ", "they", "", format!("up to {amount} each")),
    };
    let place = |finding: usize| brief(&report.stacks, report.findings[finding].location);
    let how = match &outlier.difference {
        Difference::OnlyLeaks { findings } => match findings[..] {
            [only] => format!("only {they} leak{s} {amount} at {}", place(only)),
            _ => format!(
                "only {they} leak{s} {amount} at {} lines, most at {}",
                findings.len(),
                place(findings[0])
            ),
        },
        Difference::LeaksMore { finding } => {
            format!("{they} leak{s} {amount}, and the median rank {usual}, at {}", place(*finding))
        }
        Difference::HoldsMore { memory } => {
            format!("{they} hold{s} {amount} of {} memory, and the median rank {usual}", memory_name(*memory))
        }
    };
    // A fault that follows a machine is worth knowing as that.
    let own = hosts(report, outlier.ranks.iter().filter_map(|rank| job.ranks.get(&rank)));
    let host = own.first().filter(|_| own.len() == 1 && hosts(report, job.ranks.values()).len() > 1);
    let host = host.map_or_else(String::new, |host| format!(" on {}", shorten(host, 40)));
    format!("R{}{host} {verb}: {how}", &outlier.ranks.named()[1..])
}

impl Page<'_> {
    pub(super) fn outliers(&mut self) -> io::Result<()> {
        let (outliers, shown) = (outliers(self.report), self.limit(OUTLIERS));
        for outlier in outliers.iter().take(shown) {
            self.line(format!("  {outlier}"))?;
        }
        self.more(outliers.len(), shown, "difference")
    }

    /// How a leak is spread over the ranks that have it.
    pub(super) fn shares(&mut self, finding: &Finding) -> io::Result<()> {
        let handles = self.report.members(finding).all(|(_, group)| group.memory == Memory::Handle);
        let figure = |amount| if handles { count(amount, "handle") } else { size(amount) };
        let measure = |share: Share| if handles { share.total.objects } else { share.weight };
        let mut shares: Vec<_> =
            self.report.shares(finding).into_iter().map(|(rank, share)| (measure(share), rank)).collect();
        shares.sort_unstable();
        match shares[..] {
            [] | [_] | [.., (0, _)] => Ok(()),
            [(least, _), .., (most, _)] if least == most => {
                self.line(format!("  by rank: {} in each", figure(most)))
            }
            [(least, _), .., (most, rank)] => self.line(format!(
                "  by rank: least {}, median {}, most {} (rank {rank})",
                figure(least),
                figure(shares[(shares.len() - 1) / 2].0),
                figure(most)
            )),
        }
    }
}
