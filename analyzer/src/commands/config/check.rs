//! The table `[check]`. `docs/configuration.md` describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};

use super::Mistake;
use crate::gate::{Budget, FailOn, Filter, PeakBudget, Policy};
use crate::util::units::percent;

type Limits = BTreeMap<String, Spanned<Value>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    fail_on: Option<Spanned<Vec<Spanned<String>>>>,
    budget: Limits,
    peak_budget: Limits,
    only_processes: Vec<String>,
    ignore_processes: Vec<String>,
    baseline: Option<PathBuf>,
    tolerance: Option<Spanned<String>>,
}

impl Table {
    /// `source` is the text of the file.
    pub(super) fn policy(self, source: &str, folder: &Path) -> Result<Policy, Mistake> {
        if let Some(empty) = self.fail_on.as_ref().filter(|list| list.get_ref().is_empty()) {
            return Err(Mistake(empty.span(), "`fail_on` needs a verdict or a failure".into()));
        }
        let fail_on = |word: &Spanned<String>| {
            word.get_ref().parse::<FailOn>().map_err(|message| Mistake(word.span(), message))
        };
        let tolerance =
            |text: Spanned<String>| percent(text.get_ref()).map_err(|message| Mistake(text.span(), message));
        Ok(Policy {
            baseline: self.baseline.map(|path| folder.join(path)),
            tolerance: self.tolerance.map(tolerance).transpose()?,
            fail_on: self.fail_on.iter().flat_map(Spanned::get_ref).map(fail_on).collect::<Result<_, _>>()?,
            budgets: budgets(&self.budget, source, Budget::new)?,
            peak_budgets: budgets(&self.peak_budget, source, PeakBudget::new)?,
            filter: Filter { only: self.only_processes, ignore: self.ignore_processes },
        })
    }
}

fn budgets<T>(
    limits: &Limits,
    source: &str,
    new: fn(&str, &str) -> Result<T, String>,
) -> Result<Vec<T>, Mistake> {
    let budget = |(kind, limit): (&String, &Spanned<Value>)| {
        let written = &source[limit.span()];
        let text = match limit.get_ref() {
            Value::String(text) => text.clone(),
            // The values of `1.000` and `1.0` are the same.
            Value::Float(_) if !written.contains(['e', 'E']) => written.into(),
            other => other.to_string(),
        };
        new(kind, &text).map_err(|message| Mistake(limit.span(), message))
    };
    limits.iter().map(budget).collect()
}
