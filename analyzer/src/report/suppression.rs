//! The rules that were in force, and what each did.

use std::path::PathBuf;

use super::Report;
use crate::util::total::Total;

#[derive(Clone, Debug)]
pub struct Suppression {
    pub file: PathBuf,
    pub line: usize,
    /// A Valgrind rule's name, or a LeakSanitizer rule itself.
    pub name: String,
}

impl Report {
    /// Each rule, with what it suppressed.
    pub fn suppressed(&self) -> Vec<(&Suppression, Total)> {
        let mut rules: Vec<_> = self.suppressions.iter().map(|rule| (rule, Total::default())).collect();
        for (_, group) in self.groups() {
            if let Some(rule) = group.suppression {
                rules[rule].1 += group.counted();
            }
        }
        rules
    }
}
