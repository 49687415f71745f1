//! Decides whether a run passes. It never passes for lack of evidence.

pub(crate) mod baseline;
mod budget;
mod decision;
mod evidence;
mod fail_on;
mod filter;
mod peak_budget;
mod policy;
mod ranks;
mod untraced;

pub use budget::Budget;
pub use decision::{Allowance, Decision, Effect, Outcome, Status};
pub use evidence::{Launched, doubts};
pub use fail_on::FailOn;
pub use filter::Filter;
pub use peak_budget::{PeakBudget, PeakCheck};
pub use policy::{Policy, Tally};
