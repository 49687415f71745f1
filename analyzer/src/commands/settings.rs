//! The options that all commands with a report share.

use std::path::PathBuf;

use crate::analysis::Settings;
use crate::config::{Config, ConfigError};

#[derive(clap::Args)]
#[group(id = "settings")]
pub struct Options {
    /// The configuration [default: gpuleak.toml, if the working folder has one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    growth: super::thresholds::Options,
}

impl Options {
    pub fn load(&self) -> Result<Settings, ConfigError> {
        let knowledge = Config::find(self.config.as_deref())?.knowledge();
        Ok(Settings { knowledge, thresholds: self.growth.thresholds() })
    }
}
