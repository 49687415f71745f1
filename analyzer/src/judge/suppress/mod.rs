//! LeakSanitizer's and Valgrind's suppression files. `docs/configuration.md` describes them.

mod frames;
mod log;
mod lsan;
mod parse;
mod valgrind;
mod write;

use std::io;
use std::path::{Path, PathBuf};

pub use write::rules_for;

use crate::report::{Group, Suppression};
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::Stacks;
use frames::Namer;

#[derive(Debug, thiserror::Error)]
pub enum SuppressionError {
    #[error("cannot read the suppressions {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{}:{line}: {message}", path.display())]
    Mistake { path: PathBuf, line: usize, message: String },
}

#[derive(Debug)]
enum Rule {
    Lsan(lsan::Rule),
    Valgrind(valgrind::Rule),
}

/// The rules of all files, in order.
#[derive(Debug, Default)]
pub struct Suppressions {
    rules: Vec<(Suppression, Rule)>,
}

impl Suppressions {
    /// A file that is named twice is read once.
    pub fn read(paths: &[PathBuf]) -> Result<Suppressions, SuppressionError> {
        let mut suppressions = Suppressions::default();
        let mut seen = Vec::new();
        for path in paths {
            let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
            if !seen.contains(&identity) {
                seen.push(identity);
                suppressions.add(path)?;
            }
        }
        Ok(suppressions)
    }

    fn add(&mut self, path: &Path) -> Result<(), SuppressionError> {
        let bytes =
            std::fs::read(path).map_err(|error| SuppressionError::Unreadable { path: path.into(), error })?;
        let rules = parse::rules(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|(line, message)| SuppressionError::Mistake { path: path.into(), line, message })?;
        for parse::Parsed { line, name, rule } in rules {
            self.rules.push((Suppression { file: path.into(), line, name }, rule));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// What a report says of each rule. [`Matcher::rule_for`] gives an index into it.
    pub fn listed(&self) -> Vec<Suppression> {
        self.rules.iter().map(|(listed, _)| listed.clone()).collect()
    }

    pub fn matcher<'a>(&'a self, stacks: &'a Stacks, symbolizer: &'a Symbolizer) -> Matcher<'a> {
        Matcher { suppressions: self, namer: Namer::new(stacks, symbolizer) }
    }
}

pub struct Matcher<'a> {
    suppressions: &'a Suppressions,
    namer: Namer<'a>,
}

impl Matcher<'_> {
    /// The first rule that matches a leaked group.
    pub fn rule_for(&mut self, group: &Group) -> Option<usize> {
        let frames = self.namer.frames(group);
        self.suppressions.rules.iter().position(|(_, rule)| match rule {
            Rule::Lsan(rule) => frames.iter().any(|frame| rule.matches(frame)),
            Rule::Valgrind(rule) => rule.matches(group.verdict, &frames),
        })
    }
}
