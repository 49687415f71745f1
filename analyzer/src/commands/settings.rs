//! The options that all commands with a report share.

use std::error::Error;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::analysis::Settings;
use crate::commands::config::Config;
use crate::gate::Policy;
use crate::judge::suppress::Suppressions;
use crate::symbolize;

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
    #[command(flatten)]
    symbols: Symbols,
}

/// Where the traced machine's files are.
#[derive(clap::Args)]
#[group(id = "symbols")]
pub struct Symbols {
    /// A copy of the traced machine's file system, in which to find its programs and libraries
    #[arg(long, value_name = "DIR", help_heading = "Symbols")]
    sysroot: Option<PathBuf>,
    /// A folder of debug files, or of copies of programs and libraries; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Symbols")]
    debug_dir: Vec<PathBuf>,
}

impl Symbols {
    pub fn load(&self) -> Result<symbolize::Options, String> {
        Ok(symbolize::Options {
            sysroot: self.sysroot.as_deref().map(|root| folder("--sysroot", root)).transpose()?,
            debug_dirs: self
                .debug_dir
                .iter()
                .map(|dir| folder("--debug-dir", dir))
                .collect::<Result<_, _>>()?,
        })
    }
}

/// A mistyped folder would otherwise show only as frames without names.
fn folder(option: &str, path: &Path) -> Result<PathBuf, String> {
    let cause = match path.join(".").metadata().and_then(|_| path.canonicalize()) {
        Ok(folder) => return Ok(folder),
        Err(error) if error.kind() == ErrorKind::NotFound => "no such folder".into(),
        Err(error) if error.kind() == ErrorKind::NotADirectory => "not a folder".into(),
        Err(error) => format!("cannot be read: {error}"),
    };
    Err(format!("{option} {}: {cause}", path.display()))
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
                symbols: self.symbols.load()?,
                every_group: false,
            },
            policy,
        ))
    }
}
