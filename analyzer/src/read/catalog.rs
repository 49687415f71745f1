//! The traces to read, whether each is a file or lies in a pack.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::{Header, State};

use super::file::{is_pack, read_file, read_header};
use super::pack::{Encoder, Pack, PackedTrace};
use super::{Cause, Input, Trace, Unreadable};

pub enum Entry {
    File(PathBuf),
    Packed { pack: Arc<Pack>, member: usize },
}

#[derive(Default)]
pub struct Catalog {
    pub entries: Vec<Entry>,
    /// Their symbols serve any trace.
    pub packs: Vec<Arc<Pack>>,
}

impl Catalog {
    /// What can't be opened joins `unreadable`.
    pub fn open(inputs: impl IntoIterator<Item = Input>, unreadable: &mut Vec<Unreadable>) -> Catalog {
        let mut catalog = Catalog::default();
        let mut recalled = Vec::new();
        for Input { path, only } in inputs {
            match is_pack(&path).then(|| Pack::open(&path).map(Arc::new)) {
                None => catalog.entries.push(Entry::File(path)),
                Some(Err(cause)) => unreadable.push(Unreadable { path, cause }),
                Some(Ok(pack)) => {
                    let wanted = |&member: &usize| {
                        only.as_ref().is_none_or(|only| only.has(&pack.members[member].header))
                    };
                    let members = (0..pack.members.len()).filter(wanted);
                    catalog
                        .entries
                        .extend(members.map(|member| Entry::Packed { pack: pack.clone(), member }));
                    // As in a folder, an unreadable file may be any run's.
                    recalled.extend(pack.unreadable().filter(|_| only.is_none()));
                    catalog.packs.push(pack);
                }
            }
        }
        if !catalog.packs.is_empty() {
            catalog.drop_copies();
        }
        let is_here =
            |path| catalog.entries.iter().any(|entry| matches!(entry, Entry::File(own) if own == path));
        let here: Vec<bool> = recalled.iter().map(|each: &Unreadable| is_here(&each.path)).collect();
        unreadable.extend(recalled.into_iter().zip(here).filter(|(_, here)| !here).map(|(each, _)| each));
        catalog
    }

    /// A folder often holds a pack beside the traces that it was made of. Of the copies of an image
    /// in several packs, or in a pack and a file, the one that got furthest stays.
    fn drop_copies(&mut self) {
        let images: Vec<_> = self.entries.iter().map(Entry::image).collect();
        let mut best = HashMap::default();
        for (index, image) in images.iter().enumerate() {
            let Some((identity, age)) = image else { continue };
            let known = best.entry(identity).or_insert((age, index));
            if age > known.0 {
                *known = (age, index);
            }
        }
        let origin = |index: usize| match &self.entries[index] {
            Entry::File(_) => None,
            Entry::Packed { pack, .. } => Some(Arc::as_ptr(pack)),
        };
        let stays = |(index, image): (usize, &Option<(Identity, Age)>)| {
            image.as_ref().is_none_or(|(identity, _)| origin(best[identity].1) == origin(index))
        };
        let mut staying = images.iter().enumerate().map(stays).collect::<Vec<_>>().into_iter();
        self.entries.retain(|_| staying.next() == Some(true));
    }
}

/// The run, host, pid namespace, pid and start of an image.
type Identity = (u64, [u8; 64], u64, u32, u64);
/// Whether it had ended, its latest checkpoint, and when it was read.
type Age = (bool, u64, u64);

impl Entry {
    /// Where the trace is, or was when it was packed.
    pub fn path(&self) -> &Path {
        match self {
            Entry::File(path) => path,
            Entry::Packed { pack, member } => &pack.members[*member].path,
        }
    }

    /// The length of the trace.
    pub fn bytes(&self) -> u64 {
        match self {
            Entry::File(path) => path.metadata().map_or(0, |file| file.len()),
            Entry::Packed { pack, member } => pack.members[*member].header.end,
        }
    }

    pub fn read(&self) -> Result<Trace, Unreadable> {
        self.read_and_copy(None)
    }

    /// Both are of one reading, though the process may be writing.
    pub fn read_for_pack(&self, with_arguments: bool) -> Result<(Trace, PackedTrace), Unreadable> {
        let mut records = Box::<Encoder>::default();
        let trace = self.read_and_copy(Some(&mut records))?;
        trace.command.add_to(&mut records, with_arguments);
        let packed =
            PackedTrace::new(self.path(), &trace, &records).map_err(|error| self.blame(error.into()))?;
        Ok((trace, packed))
    }

    fn read_and_copy(&self, copy: Option<&mut Encoder>) -> Result<Trace, Unreadable> {
        let read = match self {
            Entry::File(path) => read_file(path, copy),
            Entry::Packed { pack, member } => pack.trace(&pack.members[*member], copy),
        };
        read.map_err(|cause| self.blame(cause))
    }

    fn blame(&self, cause: Cause) -> Unreadable {
        let path = match self {
            Entry::File(path) => path,
            Entry::Packed { pack, .. } => &pack.path,
        };
        Unreadable { path: path.clone(), cause }
    }

    fn image(&self) -> Option<(Identity, Age)> {
        let (header, read_at): (Header, _) = match self {
            Entry::File(path) => (read_header(path).ok()?, u64::MAX),
            Entry::Packed { pack, member } => {
                (pack.members[*member].header, pack.members[*member].observation.time)
            }
        };
        Some((
            (header.run, header.host, header.pid_namespace, header.pid, header.started),
            (header.state != State::Recording as u32, header.checkpoint_time, read_at),
        ))
    }
}
