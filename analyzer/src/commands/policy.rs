//! The options that say what fails a check. They go before those in `gpuleak.toml`.

use std::path::PathBuf;

use crate::gate::baseline::Baseline;
use crate::gate::{Budget, Decision, FailOn, Filter, Launched, PeakBudget, Policy};
use crate::report::Report;
use crate::util::units::percent;

type Budgets = Vec<Budget>;
type PeakBudgets = Vec<PeakBudget>;

/// What a run is checked against.
#[derive(Default)]
pub struct Terms {
    pub policy: Policy,
    pub baseline: Option<Baseline>,
}

impl Terms {
    pub fn decide(&self, report: &Report, launched: Option<Launched>) -> Decision {
        Decision::new(report, &self.policy, self.baseline.as_ref(), launched)
    }
}

#[derive(clap::Args)]
#[group(id = "policy")]
#[command(next_help_heading = "What fails")]
pub struct Options {
    /// Verdicts and failures, such as lost,growing,invalid-free; `leaks` and `failures` stand for all [default: leaks]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// How much of a kind of memory may leak, such as device=10MiB or handle=4; may be repeated
    #[arg(long, value_name = "KIND=SIZE", value_parser = Budget::list)]
    budget: Vec<Budgets>,
    /// How high a peak may be in any process, such as device=20GiB, host=2GiB or pool=16GiB; may be repeated
    #[arg(long, value_name = "KIND=SIZE", value_parser = PeakBudget::list)]
    peak_budget: Vec<PeakBudgets>,
    /// Fail only on leaks that are new or larger than in this file, which `gpuleak baseline` writes
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How much larger than in the baseline a leak may be [default: 0%, and 25% if it is growing]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    tolerance: Option<f64>,
    #[command(flatten)]
    processes: Processes,
}

#[derive(clap::Args)]
pub struct Processes {
    /// Count only processes whose name or command line matches, with * and ?; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only_process: Vec<String>,
    /// Don't count processes whose name or command line matches; may be repeated
    #[arg(long, value_name = "PATTERN")]
    ignore_process: Vec<String>,
}

impl Options {
    pub fn over(&self, configured: Policy) -> Policy {
        Policy {
            fail_on: either(&self.fail_on, configured.fail_on),
            budgets: [&configured.budgets[..], &self.budget.concat()].concat(),
            peak_budgets: [&configured.peak_budgets[..], &self.peak_budget.concat()].concat(),
            baseline: self.baseline.clone().or(configured.baseline),
            tolerance: self.tolerance.or(configured.tolerance),
            filter: self.processes.over(configured.filter),
        }
    }
}

impl Processes {
    pub fn over(&self, configured: Filter) -> Filter {
        Filter {
            only: either(&self.only_process, configured.only),
            ignore: either(&self.ignore_process, configured.ignore),
        }
    }
}

fn either<T: Clone>(given: &[T], configured: Vec<T>) -> Vec<T> {
    if given.is_empty() { configured } else { given.to_vec() }
}
