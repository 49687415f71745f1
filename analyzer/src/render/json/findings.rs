//! A finding in the JSON report.

use serde_json::{Value, json};

use super::ranks;
use crate::render::callers::{Caller, callers};
use crate::render::compact;
use crate::report::{Finding, Report};
use crate::symbolize::stacks::Frame;

/// The others can be found from the finding's groups.
const CALLERS: usize = 20;

pub fn finding(report: &Report, finding: &Finding) -> Value {
    let callers = callers(report, finding, false);
    let caller = |Caller { frames, amount }: &Caller| {
        let frames: Vec<_> = frames.iter().map(line).collect();
        json!({ "bytes": amount.bytes, "handles": amount.handles, "lines": frames })
    };
    let listed = if callers.len() > 1 { CALLERS } else { 0 };
    json!({
        "verdict": finding.verdict.name(),
        "object": finding.object.as_deref(),
        "bytes": finding.total.bytes,
        "objects": finding.total.objects,
        "handles": report.amount(finding).handles,
        "cost": finding.cost,
        "overhead": report.overhead(finding),
        "at": finding.location.frame(&report.stacks).as_ref().map(line),
        "caller_count": callers.len(),
        "callers": callers.iter().take(listed).map(caller).collect::<Vec<_>>(),
        "ranks": ranks::shares(report, finding),
    })
}

fn line(frame: &Frame) -> Value {
    json!({ "function": compact::function(frame), "file": compact::source(frame), "line": frame.line })
}
