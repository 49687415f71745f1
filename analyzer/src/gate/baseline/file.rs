//! The baseline as a file. It is sorted and has a line for each part of a leak, so that its changes are easy to review.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use gpuleak_format::Memory;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Baseline, Key, Leak};
use crate::report::{MEMORIES, Verdict, memory_name};
use crate::util::total::Total;

/// A change to how keys are made is a new version too.
const VERSION: u64 = 2;

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("cannot read the baseline {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{} is no baseline; `gpuleak baseline` writes one", path.display())]
    Foreign { path: PathBuf },
    #[error("{} is a baseline of version {version}, and this gpuleak reads up to version {VERSION}", path.display())]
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
struct Contents<T> {
    leaks: Vec<T>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    seen_at: Option<String>,
    parts: Vec<Part>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Part {
    stack: Vec<String>,
    #[serde(deserialize_with = "verdict", serialize_with = "write_verdict")]
    verdict: Verdict,
    #[serde(deserialize_with = "memory", serialize_with = "write_memory")]
    memory: Memory,
    api: Option<String>,
    bytes: u64,
    objects: u64,
    /// From 2, where earlier leaks have a part with its key, as two lines of one function do.
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<u64>,
    /// Only in version 1.
    #[serde(skip_serializing)]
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
        let entries = match version {
            Some(1) => migrate(serde_json::from_str::<Contents<Part>>(&text).map_err(mistake)?.leaks),
            Some(VERSION) => serde_json::from_str::<Contents<Entry>>(&text).map_err(mistake)?.leaks,
            Some(version) => return Err(BaselineError::Version { path: path.into(), version }),
            None => return Err(BaselineError::Foreign { path: path.into() }),
        };
        let (mut leaks, mut seen) = (Vec::<Leak>::new(), BTreeMap::new());
        for (index, Entry { seen_at, parts }) in entries.into_iter().enumerate() {
            leaks.push(Leak { seen_at, parts: BTreeMap::new() });
            for Part { stack, verdict, memory, api, bytes, objects, number, .. } in parts {
                // A merge that kept both sides of a conflict must not accept their sum.
                let key = Key { verdict, memory, api, stack };
                let first = *seen.entry((key.clone(), number)).or_insert(index);
                let total = leaks[first].parts.entry(key).or_default();
                *total = Total { bytes, objects }.max(*total);
            }
        }
        leaks.retain(|leak| !leak.parts.is_empty());
        Ok(Baseline { leaks })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let comma = |index: usize| if index == 0 { "" } else { "," };
        let mut numbers = BTreeMap::<&Key, u64>::new();
        write!(out, "{{\"gpuleak_baseline\": {VERSION}, \"leaks\": [")?;
        for (index, leak) in self.leaks.iter().enumerate() {
            write!(
                out,
                "{}\n{{\"seen_at\":{},\"parts\":[",
                comma(index),
                serde_json::to_string(&leak.seen_at)?
            )?;
            for (index, (key, &Total { bytes, objects })) in leak.parts.iter().enumerate() {
                let number = *numbers.entry(key).and_modify(|number| *number += 1).or_insert(1);
                let (Key { verdict, memory, api, stack }, number) =
                    (key.clone(), (number > 1).then_some(number));
                let part = Part { stack, verdict, memory, api, bytes, objects, number, seen_at: None };
                write!(out, "{}\n  {}", comma(index), serde_json::to_string(&part)?)?;
            }
            write!(out, "\n]}}")?;
        }
        writeln!(out, "\n]}}")
    }
}

/// Version 1 lists parts, with the same keys. Those that were seen at one line make a leak.
fn migrate(parts: Vec<Part>) -> Vec<Entry> {
    let mut lines = BTreeMap::<_, Vec<Part>>::new();
    for part in parts {
        let line = (part.verdict == Verdict::Growing, part.stack.first().cloned(), part.seen_at.clone());
        lines.entry(line).or_default().push(part);
    }
    lines.into_iter().map(|((.., seen_at), parts)| Entry { seen_at, parts }).collect()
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
