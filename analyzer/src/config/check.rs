//! The table `[check]`. `docs/ci.md` describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};

use super::Mistake;
use crate::gate::{Budget, FailOn, Filter, Policy};
use crate::units::percent;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    fail_on: Option<Spanned<Vec<Spanned<String>>>>,
    budget: BTreeMap<String, Spanned<Value>>,
    only_processes: Vec<String>,
    ignore_processes: Vec<String>,
    baseline: Option<PathBuf>,
    tolerance: Option<Spanned<String>>,
}

impl Table {
    pub(super) fn policy(self, folder: &Path) -> Result<Policy, Mistake> {
        if let Some(empty) = self.fail_on.as_ref().filter(|list| list.get_ref().is_empty()) {
            return Err(Mistake(empty.span(), "`fail_on` needs a verdict or a failure".into()));
        }
        let fail_on = |word: &Spanned<String>| {
            word.get_ref().parse::<FailOn>().map_err(|message| Mistake(word.span(), message))
        };
        let budget = |(kind, limit): (&String, &Spanned<Value>)| {
            let text = limit.get_ref().as_str().map_or_else(|| limit.get_ref().to_string(), String::from);
            Budget::new(kind, &text).map_err(|message| Mistake(limit.span(), message))
        };
        let tolerance = |text: Spanned<String>| {
            percent(text.get_ref()).map_err(|message| Mistake(text.span(), message.into()))
        };
        Ok(Policy {
            baseline: self.baseline.map(|path| folder.join(path)),
            tolerance: self.tolerance.map(tolerance).transpose()?,
            fail_on: self.fail_on.iter().flat_map(Spanned::get_ref).map(fail_on).collect::<Result<_, _>>()?,
            budgets: self.budget.iter().map(budget).collect::<Result<_, _>>()?,
            filter: Filter { only: self.only_processes, ignore: self.ignore_processes },
        })
    }
}
