//! Which processes count. Shells and compilers leak on purpose.

use wildmatch::WildMatch;

use crate::report::{Process, Report};

const NO_ARGUMENTS: &str = " The pattern may need arguments that these traces don't have: record and pack with \
                            --arguments, or with GPULEAK_ARGUMENTS=1.";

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
        let doubt = |pattern: &String| {
            let why = if lacks_arguments(pattern, report) { NO_ARGUMENTS } else { "" };
            format!("No process that matches `{pattern}` had a check for lost blocks.{why}")
        };
        unseen.map(doubt).collect()
    }

    /// Why patterns to ignore may have matched nothing, a sentence each. That is no lack of evidence.
    pub fn notes(&self, report: &Report) -> Vec<String> {
        let idle = self.ignore.iter().filter(|pattern| lacks_arguments(pattern, report));
        idle.map(|pattern| format!("No process to ignore matches `{pattern}`.{NO_ARGUMENTS}")).collect()
    }

    /// Whether a run has to record whole command lines for these patterns.
    pub fn needs_arguments(&self) -> bool {
        self.only.iter().chain(&self.ignore).any(|pattern| reaches_arguments(pattern))
    }
}

/// By the program's name, its path as it was started, or as much of the command line as was recorded.
fn matches(pattern: &str, process: &Process) -> bool {
    let command = process.whole_command.as_ref().unwrap_or(&process.command);
    let path = command.first().map_or("", String::as_str);
    let pattern = WildMatch::new(pattern.trim());
    [path.rsplit('/').next().unwrap_or(path), path, &command.join(" ")]
        .into_iter()
        .any(|text| pattern.matches(text))
}

/// Whether arguments can decide a match. For `bash` or `cc1*` the program alone does.
fn reaches_arguments(pattern: &str) -> bool {
    pattern.trim().trim_end_matches('*').contains([' ', '*', '?'])
}

/// Whether `pattern` matches nothing, and might have with arguments that were not recorded.
fn lacks_arguments(pattern: &str, report: &Report) -> bool {
    reaches_arguments(pattern)
        && report.processes.iter().any(|process| process.whole_command.is_none())
        && !report.processes.iter().any(|process| matches(pattern, process))
}
