//! The baseline as a file. It is sorted and has a leak a line, so that its changes are easy to review.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use gpuleak_format::Memory;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Baseline, Key, Leak};
use crate::report::{MEMORIES, Verdict, memory_name};
use crate::total::Total;

/// A change to how keys are made is a new version too.
const VERSION: u64 = 1;

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("cannot read the baseline {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{} is no baseline; `gpuleak baseline` writes one", path.display())]
    Foreign { path: PathBuf },
    #[error("{} is a baseline of version {version}, and this gpuleak reads version {VERSION}", path.display())]
    Version { path: PathBuf, version: u64 },
    #[error("{}:{}: {error}", path.display(), error.line())]
    Mistake { path: PathBuf, error: serde_json::Error },
}

/// Read first and alone, so that a newer file is refused for being that.
#[derive(Deserialize)]
struct Versioned {
    gpuleak_baseline: Option<u64>,
}

#[derive(Deserialize)]
struct Contents {
    leaks: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    stack: Vec<String>,
    #[serde(deserialize_with = "verdict", serialize_with = "write_verdict")]
    verdict: Verdict,
    #[serde(deserialize_with = "memory", serialize_with = "write_memory")]
    memory: Memory,
    api: Option<String>,
    bytes: u64,
    objects: u64,
    seen_at: Option<String>,
}

/// Whether the file begins as a baseline does, and no trace does.
pub fn is_baseline(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
        && encoding_rs::UTF_8.decode(&start).0.trim_start().starts_with('{')
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, BaselineError> {
        let bytes =
            std::fs::read(path).map_err(|error| BaselineError::Unreadable { path: path.into(), error })?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mistake = |error| BaselineError::Mistake { path: path.into(), error };
        let version = match text.trim_start().starts_with('{') {
            true => serde_json::from_str::<Versioned>(&text).map_err(mistake)?.gpuleak_baseline,
            false => None,
        };
        match version {
            Some(VERSION) => {}
            Some(version) => return Err(BaselineError::Version { path: path.into(), version }),
            None => return Err(BaselineError::Foreign { path: path.into() }),
        }
        let mut baseline = Baseline::default();
        for entry in serde_json::from_str::<Contents>(&text).map_err(mistake)?.leaks {
            let Entry { stack, verdict, memory, api, bytes, objects, seen_at } = entry;
            // A merge that kept both sides of a conflict must not accept their sum.
            let leak = baseline.leaks.entry(Key { verdict, memory, api, stack }).or_default();
            *leak = Leak { total: leak.total.max(Total { bytes, objects }), seen_at };
        }
        Ok(baseline)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{{\"gpuleak_baseline\": {VERSION}, \"leaks\": [")?;
        for (index, (key, leak)) in self.leaks.iter().enumerate() {
            let (Key { verdict, memory, api, stack }, Leak { total, seen_at }) = (key.clone(), leak.clone());
            let entry =
                Entry { stack, verdict, memory, api, bytes: total.bytes, objects: total.objects, seen_at };
            write!(out, "{}\n{}", if index == 0 { "" } else { "," }, serde_json::to_string(&entry)?)?;
        }
        writeln!(out, "\n]}}")
    }
}

fn verdict<'de, D: Deserializer<'de>>(from: D) -> Result<Verdict, D::Error> {
    let word = String::deserialize(from)?;
    let found =
        [Verdict::Lost, Verdict::Indirect, Verdict::Growing].into_iter().find(|each| each.name() == word);
    found.ok_or_else(|| Error::custom(format!("`{word}` is no verdict of a leak")))
}

fn memory<'de, D: Deserializer<'de>>(from: D) -> Result<Memory, D::Error> {
    let word = String::deserialize(from)?;
    let found = MEMORIES.into_iter().find(|&each| memory_name(each) == word);
    found.ok_or_else(|| Error::custom(format!("`{word}` is no kind of memory")))
}

fn write_verdict<S: serde::Serializer>(verdict: &Verdict, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(verdict.name())
}

fn write_memory<S: serde::Serializer>(memory: &Memory, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(memory_name(*memory))
}
