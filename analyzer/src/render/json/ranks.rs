//! The parts of the JSON report that are about parallel jobs.

use serde_json::{Value, json};

use crate::report::{Difference, Finding, Job, Outlier, Report, memory_name};

/// A trace can claim a job of any size.
const MOST_MISSING: usize = 1 << 16;

pub fn job(job: &Job) -> Value {
    json!({
        "launcher": job.launcher_name(),
        "id": job.slurm_id(),
        "size": job.first.size,
        "ranks": job.ranks.keys().collect::<Vec<_>>(),
        "missing": job.missing().iter().take(MOST_MISSING).collect::<Vec<_>>(),
        "outliers": job.outliers.iter().map(outlier).collect::<Vec<_>>(),
    })
}

fn outlier(outlier: &Outlier) -> Value {
    let (kind, findings, memory) = match &outlier.difference {
        Difference::OnlyLeaks { findings } => ("only-leaks", &findings[..], None),
        Difference::LeaksMore { finding } => ("leaks-more", std::slice::from_ref(finding), None),
        Difference::HoldsMore { memory } => ("holds-more", &[][..], Some(memory_name(*memory))),
    };
    json!({
        "ranks": outlier.ranks.iter().collect::<Vec<_>>(),
        "kind": kind,
        "findings": findings,
        "memory": memory,
        "amount": outlier.amount,
        "median": outlier.usual,
        "unit": if outlier.in_objects { "objects" } else { "bytes" },
    })
}

pub fn shares(report: &Report, finding: &Finding) -> Vec<Value> {
    let shares = report.shares(finding).into_iter();
    shares
        .map(|(rank, share)| json!({ "rank": rank, "bytes": share.total.bytes, "objects": share.total.objects }))
        .collect()
}
