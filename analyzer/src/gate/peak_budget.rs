//! How high a peak may be.

use gpuleak_format::Memory;

use super::{Budget, Policy};
use crate::report::{Peak, Process, Report, Scope};
use crate::util::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeakBudget {
    /// `None` for the blocks that a pool has handed out.
    pub memory: Option<Memory>,
    pub limit: u64,
}

/// A budget, and the highest peak that it applies to.
#[derive(Clone, Copy)]
pub struct PeakCheck {
    pub budget: PeakBudget,
    pub bytes: u64,
    process: usize,
    peak: usize,
}

impl PeakBudget {
    pub fn new(kind: &str, limit: &str) -> Result<PeakBudget, String> {
        if kind.trim().trim_end_matches('s').eq_ignore_ascii_case("pool") {
            return Ok(PeakBudget { memory: None, limit: units::bytes(limit)? });
        }
        match Budget::new(kind, "0") {
            Ok(Budget { memory, .. }) if memory != Memory::Handle => {
                Ok(PeakBudget { memory: Some(memory), limit: units::bytes(limit)? })
            }
            _ => Err(format!(
                "`{}` has no peak; host, mapped, device, pinned, managed and pool do",
                kind.trim()
            )),
        }
    }

    pub fn list(text: &str) -> Result<Vec<PeakBudget>, String> {
        super::budget::list(text, PeakBudget::new)
    }

    fn covers(self, scope: &Scope) -> bool {
        self.memory == scope.pool.is_none().then_some(scope.memory)
    }

    /// Why a process's peaks can't show that it kept to this budget.
    fn doubt(self, process: &Process) -> Option<&'static str> {
        let mut own = process.peaks.iter().filter(|peak| self.covers(&peak.scope));
        match self.memory {
            _ if process.peaks.is_empty() => Some("its trace is from a version that recorded no peaks"),
            None if own.next().is_none() && process.pools.iter().any(|pool| pool.in_use.is_none()) => {
                Some("the blocks of its pools are not traced")
            }
            _ => own.any(|peak| peak.partial).then_some("its small heap blocks were not counted"),
        }
    }
}

impl PeakCheck {
    pub fn is_over(&self) -> bool {
        self.bytes > self.budget.limit
    }

    pub fn peak<'r>(&self, report: &'r Report) -> (&'r Process, &'r Peak) {
        let process = &report.processes[self.process];
        (process, &process.peaks[self.peak])
    }
}

/// The checks of the budgets that apply to any peak, and the doubts about any budget.
pub(super) fn check(report: &Report, policy: &Policy) -> (Vec<PeakCheck>, Vec<String>) {
    let processes = || report.processes.iter().enumerate().filter(|(_, each)| policy.filter.counts(each));
    let (mut checks, mut doubts) = (Vec::new(), Vec::new());
    for (index, &budget) in policy.peak_budgets.iter().enumerate() {
        if policy.peak_budgets[index + 1..].iter().any(|later| later.memory == budget.memory) {
            continue;
        }
        let all = processes().flat_map(|(process, each)| {
            let own = each.peaks.iter().enumerate().filter(|(_, peak)| budget.covers(&peak.scope));
            own.map(move |(peak, each)| PeakCheck { budget, bytes: each.bytes, process, peak })
        });
        checks.extend(all.max_by_key(|check| check.bytes));
        doubts.extend(processes().find_map(|(_, process)| {
            Some(format!("The peak of {} can't be checked: {}.", process.label(), budget.doubt(process)?))
        }));
    }
    doubts.dedup();
    (checks, doubts)
}
