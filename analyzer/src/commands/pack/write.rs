//! Makes a pack: traces with the symbols that they need, and no verdict.

use std::io;
use std::path::{Path, PathBuf};

use super::destination::Destination;
use super::questions::{Addresses, Survey};
use crate::analysis::open;
use crate::knowledge::Knowledge;
use crate::read::jobs::Selection;
use crate::read::{Cause, Entry, PackWriter, Unreadable, select};
use crate::symbolize::Symbolizer;
use crate::util::parallel::in_order;
use crate::util::progress::Progress;

pub struct Packed {
    pub traces: usize,
    pub trace_bytes: u64,
    pub bytes: u64,
    /// The pack names these, and every report of it does.
    pub unreadable: Vec<Unreadable>,
}

#[derive(Debug, thiserror::Error)]
pub enum PackError {
    /// There is nothing to pack, or a path or another pack can't be used.
    #[error("no pack was written")]
    Input(Vec<Unreadable>),
    #[error("{} is {occupant}, and the pack would overwrite it", path.display())]
    Occupied { path: PathBuf, occupant: &'static str },
    #[error("cannot write to {}: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
}

/// `output` is the whole pack, or is left as it was.
pub fn pack(
    paths: &[PathBuf],
    selection: &Selection,
    output: &Path,
    with_arguments: bool,
    symbolizer: &Symbolizer,
) -> Result<Packed, PackError> {
    let (inputs, mut unreadable) = select(paths, selection);
    let destination = Destination::check(output, &inputs)?;
    let entries = open(inputs, &mut unreadable, symbolizer);
    if unreadable.iter().any(|each| !matches!(each.cause, Cause::WhenPacked(_))) {
        return Err(PackError::Input(unreadable));
    }
    let failed = |error| PackError::Write { path: output.into(), error };
    let draft = destination.draft().map_err(failed)?;
    let mut writer = PackWriter::new(&draft.file).map_err(failed)?;
    let (mut survey, mut written) = (Survey::default(), Ok(()));
    let (mut traces, mut trace_bytes, mut refused) = (0, 0u64, false);
    let progress = Progress::new("packing traces", entries.len());
    let read = |entry: &Entry| {
        entry.read_for_pack(with_arguments).map(|(trace, packed)| (Addresses::of(&trace), packed))
    };
    in_order(&entries, Entry::bytes, read, |entry, read| {
        match read {
            Ok((addresses, packed)) if written.is_ok() => {
                survey.add(addresses);
                written = writer.add(packed);
                (traces, trace_bytes) = (traces + 1, trace_bytes.saturating_add(entry.bytes()));
            }
            Ok(_) => {}
            Err(error) => {
                refused |= is_mistake(entry, &error, paths);
                unreadable.push(error);
            }
        }
        progress.advance(1);
    });
    drop(progress);
    written.map_err(failed)?;
    if traces == 0 || refused {
        return Err(PackError::Input(unreadable));
    }
    let symbols = symbolizer.pack(&survey.questions(&Knowledge::builtin()));
    let bytes = writer.finish(&symbols, &unreadable).map_err(failed)?;
    draft.publish().map_err(failed)?;
    Ok(Packed { traces, trace_bytes, bytes, unreadable })
}

/// Whether it is a wrong argument or a damaged pack, and no trace that a dying job left unfinished.
fn is_mistake(entry: &Entry, error: &Unreadable, paths: &[PathBuf]) -> bool {
    matches!(entry, Entry::Packed { .. })
        || paths.contains(&error.path)
            && matches!(error.cause, Cause::Missing | Cause::Foreign | Cause::NotAFile)
}
