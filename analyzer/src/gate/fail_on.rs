//! The verdicts and failures that fail a check.

use std::str::FromStr;

use gpuleak_format::FailureKind::{self, FailedFree, InvalidFree, MismatchedFree, OutOfMemory};

use crate::report::Verdict::{self, Growing, Indirect, Lost, Pool, Reachable, Runtime, Suppressed, Unknown};
use crate::report::failure_name;

const VERDICTS: [Verdict; 8] = [Lost, Indirect, Growing, Pool, Runtime, Reachable, Unknown, Suppressed];
const FAILURES: [FailureKind; 4] = [OutOfMemory, FailedFree, MismatchedFree, InvalidFree];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailOn {
    Leaks,
    Verdict(Verdict),
    Failures,
    Failure(FailureKind),
}

impl FailOn {
    pub fn covers_verdict(self, verdict: Verdict) -> bool {
        self == FailOn::Verdict(verdict) || self == FailOn::Leaks && verdict.is_leak()
    }

    pub fn covers_failure(self, kind: FailureKind) -> bool {
        self == FailOn::Failure(kind) || self == FailOn::Failures
    }
}

impl FromStr for FailOn {
    type Err = String;

    fn from_str(text: &str) -> Result<FailOn, String> {
        let mut all = vec![("leaks", FailOn::Leaks)];
        all.extend(VERDICTS.map(|verdict| (verdict.name(), FailOn::Verdict(verdict))));
        all.push(("failures", FailOn::Failures));
        all.extend(FAILURES.map(|kind| (failure_name(kind), FailOn::Failure(kind))));
        let word = text.trim().to_ascii_lowercase().replace('_', "-");
        all.iter().find(|(name, _)| *name == word).map(|(_, found)| *found).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|(name, _)| *name).collect();
            format!("`{text}` is no verdict or failure; those are {}", names.join(", "))
        })
    }
}
