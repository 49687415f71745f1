//! `gpuleak.toml`: a project's pools, suppressions and terms for the gate. See `docs/configuration.md`.

mod check;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::gate::Policy;
use crate::knowledge::{Knowledge, Patterns, Pool, plain_name};
use crate::util::units::unseparated;

const FILE_NAME: &str = "gpuleak.toml";
const VERSION: i64 = 1;
const MEMORIES: [&str; 5] = ["host", "mapped", "device", "pinned", "managed"];

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the configuration {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{}:{line}: {message}", path.display())]
    Mistake { path: PathBuf, line: usize, message: String },
}

#[derive(Debug, Default)]
pub struct Config {
    pools: Vec<Pool>,
    pub suppressions: Vec<PathBuf>,
    pub policy: Policy,
}

/// Read first and alone, so that a newer file is refused for being that.
#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<i64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default)]
    pool: Vec<PoolEntry>,
    #[serde(default)]
    suppressions: Vec<PathBuf>,
    #[serde(default)]
    check: check::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PoolEntry {
    name: Spanned<String>,
    #[serde(default)]
    refill: Vec<Spanned<String>>,
    #[serde(default)]
    bookkeeping: Vec<Spanned<String>>,
    #[serde(default)]
    memory: Vec<Spanned<String>>,
    #[serde(default)]
    advice: String,
}

/// What is wrong, and at which bytes of the file.
struct Mistake(Range<usize>, String);

/// TOML's own words for `host = 1,000` are about a missing key or line end.
fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, Mistake> {
    toml::from_str(text).map_err(|error| {
        let place = error.span().unwrap_or_default();
        let is_in_number = |each: char| !each.is_ascii_alphabetic() && !"=\n\"".contains(each);
        let before = text.get(..place.start).unwrap_or_default().trim_end_matches(is_in_number);
        let value = before.ends_with('=').then(|| text[before.len()..].lines().next()).flatten();
        let value = value.filter(|value| value.trim_start().starts_with(|each: char| each.is_ascii_digit()));
        Mistake(place, value.and_then(|value| unseparated(value).err()).unwrap_or(error.message().into()))
    })
}

impl Config {
    /// Reads `path`, or else the working folder's file, if that has one.
    pub fn find(path: Option<&Path>) -> Result<Config, ConfigError> {
        let (required, path) = (path.is_some(), path.unwrap_or(Path::new(FILE_NAME)).to_owned());
        let bytes = match std::fs::read(&path) {
            Ok(bytes) => bytes,
            Err(_) if !required && path.symlink_metadata().is_err() => return Ok(Config::default()),
            Err(error) => return Err(ConfigError::Unreadable { path, error }),
        };
        Config::parse(&bytes, path.parent().unwrap_or(&path)).map_err(|Mistake(place, message)| {
            let line = 1 + bytes.iter().take(place.start).filter(|&&byte| byte == b'\n').count();
            ConfigError::Mistake { path, line, message }
        })
    }

    /// Paths in the file start from `folder`.
    fn parse(bytes: &[u8], folder: &Path) -> Result<Config, Mistake> {
        let text = std::str::from_utf8(bytes).map_err(|error| {
            Mistake(
                error.valid_up_to()..bytes.len(),
                "this is not UTF-8; save the file in that encoding".into(),
            )
        })?;
        match from_toml::<Versioned>(text)?.version {
            Some(version) if *version.get_ref() == VERSION => {}
            Some(version) => {
                let message = format!("this gpuleak reads version {VERSION}, not {}", version.get_ref());
                return Err(Mistake(version.span(), message));
            }
            None => return Err(Mistake(0..0, format!("the file must begin with `version = {VERSION}`"))),
        }
        let mut pools: Vec<Pool> = Vec::new();
        let file: File = from_toml(text)?;
        for entry in file.pool {
            let pool = entry.pool()?;
            if pools.iter().any(|other| other.name == pool.name) {
                return Err(Mistake(
                    entry.name.span(),
                    format!("there is already a pool named `{}`", pool.name),
                ));
            }
            pools.push(pool);
        }
        Ok(Config {
            pools,
            policy: file.check.policy(text, folder)?,
            suppressions: file.suppressions.iter().map(|path| folder.join(path)).collect(),
        })
    }

    /// The project's entries come first, and so win.
    pub fn knowledge(self) -> Knowledge {
        let mut knowledge = Knowledge::builtin();
        knowledge.pools.splice(..0, self.pools);
        knowledge
    }
}

impl PoolEntry {
    fn pool(&self) -> Result<Pool, Mistake> {
        let (name, advice) = (tidy(self.name.get_ref()), tidy(&self.advice));
        if name.is_empty() {
            return Err(Mistake(self.name.span(), "a pool's name can't be empty".into()));
        }
        if self.refill.is_empty() && advice.is_empty() {
            return Err(Mistake(
                self.name.span(),
                format!("the pool `{name}` needs `refill` functions, or `advice`"),
            ));
        }
        let memories: Vec<&str> = self.memory.iter().map(memory).collect::<Result<_, _>>()?;
        let memories = if memories.is_empty() { &MEMORIES[..] } else { &memories };
        Ok(Pool {
            name,
            refill: patterns(&self.refill)?,
            bookkeeping: patterns(&self.bookkeeping)?,
            advice: memories.iter().map(|&memory| (memory.into(), advice.clone())).collect(),
            configured: true,
            ..Pool::default()
        })
    }
}

/// With one plain space between its words.
fn tidy(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn memory(word: &Spanned<String>) -> Result<&'static str, Mistake> {
    let given = word.get_ref().trim();
    MEMORIES.into_iter().find(|memory| memory.eq_ignore_ascii_case(given)).ok_or_else(|| {
        Mistake(word.span(), format!("`{given}` is no kind of memory; those are {}", MEMORIES.join(", ")))
    })
}

/// A name that was copied from a report or a debugger may have template arguments and parameters.
fn patterns(names: &[Spanned<String>]) -> Result<Patterns, Mistake> {
    let pattern = |name: &Spanned<String>| {
        let plain = plain_name(&tidy(name.get_ref()));
        let own_brackets = plain.find("operator()").map_or(0, |at| at + "operator()".len());
        let parameters = plain[own_brackets..].find('(').map_or(plain.len(), |at| own_brackets + at);
        match plain[..parameters].trim() {
            pattern if pattern.trim_matches('*').is_empty() => {
                Err(Mistake(name.span(), format!("`{}` names no function", name.get_ref())))
            }
            pattern => Ok(pattern.to_owned()),
        }
    };
    Ok(names.iter().map(pattern).collect::<Result<Vec<_>, _>>()?.into())
}
