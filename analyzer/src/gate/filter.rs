//! Which processes count. Shells and compilers leak on purpose.

use wildmatch::WildMatch;

use crate::report::{Process, Report};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// If there are none, all processes count.
    pub only: Vec<String>,
    pub ignore: Vec<String>,
}

impl Filter {
    pub fn counts(&self, process: &Process) -> bool {
        let any = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, process));
        (self.only.is_empty() || any(&self.only)) && !any(&self.ignore)
    }

    /// A filter must leave something that was checked, or a renamed program would pass for good.
    pub(super) fn doubts(&self, report: &Report) -> Vec<String> {
        let checked = || report.processes.iter().filter(|process| process.checked && self.counts(process));
        if self.only.is_empty() && !self.ignore.is_empty() && checked().next().is_none() {
            return vec!["Every process that had a check for lost blocks is ignored.".into()];
        }
        let unseen = self.only.iter().filter(|pattern| !checked().any(|process| matches(pattern, process)));
        unseen
            .map(|pattern| format!("No process that matches `{pattern}` had a check for lost blocks."))
            .collect()
    }
}

/// By the program's name, its path as it was started, or the whole command line.
fn matches(pattern: &str, process: &Process) -> bool {
    let path = process.command.first().map_or("", String::as_str);
    let pattern = WildMatch::new(pattern.trim());
    [path.rsplit('/').next().unwrap_or(path), path, &process.command.join(" ")]
        .into_iter()
        .any(|text| pattern.matches(text))
}
