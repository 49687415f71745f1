//! The programs that start a parallel job's ranks.

use serde::Deserialize;

use super::Patterns;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launchers {
    programs: Patterns,
    helpers: Patterns,
    interpreters: Patterns,
    of_users_code: Patterns,
}

/// What a process does for a job, other than run the user's program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launching {
    /// It was asked to start ranks.
    Launcher,
    Helper,
}

impl Launchers {
    pub fn runs_users_code(&self, name: &str) -> bool {
        [&self.programs, &self.helpers, &self.of_users_code].iter().any(|names| names.matches(name))
    }

    pub fn part_of(&self, command: &[String]) -> Option<Launching> {
        let mut names = command.iter().map(|word| word.rsplit('/').next().unwrap_or(word));
        let mut name = names.next()?;
        if self.interpreters.matches(name) {
            name = names.find(|word| !word.starts_with('-'))?;
        }
        match self.programs.matches(name) {
            true => Some(Launching::Launcher),
            false => self.helpers.matches(name).then_some(Launching::Helper),
        }
    }
}
