//! The options that all commands with a report share.

use std::error::Error;
use std::path::PathBuf;

use crate::analysis::Settings;
use crate::config::Config;
use crate::gate::Policy;
use crate::suppress::Suppressions;

#[derive(clap::Args)]
#[group(id = "settings")]
pub struct Options {
    /// The configuration [default: gpuleak.toml, if the working folder has one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A LeakSanitizer or Valgrind suppression file; may be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
    #[command(flatten)]
    growth: super::thresholds::Options,
}

impl Options {
    pub fn load(&self) -> Result<Settings, Box<dyn Error>> {
        Ok(self.load_with_policy()?.0)
    }

    pub fn load_with_policy(&self) -> Result<(Settings, Policy), Box<dyn Error>> {
        let config = Config::find(self.config.as_deref())?;
        let policy = config.policy.clone();
        let suppressions = Suppressions::read(&[&config.suppressions[..], &self.suppressions].concat())?;
        Ok((
            Settings {
                knowledge: config.knowledge(),
                thresholds: self.growth.thresholds(),
                suppressions,
                symbols: Default::default(),
            },
            policy,
        ))
    }
}
