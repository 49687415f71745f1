//! Where a trace's stacks are. Nearly all are never looked at, so they stay in the file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Code, Frame, FrameKind, Site, Stack, Tag};
use zerocopy::{FromBytes, IntoBytes};

use crate::read::Cause;
use crate::read::records::{Record, Source};

#[derive(Default)]
pub struct Index {
    /// Names and modules, which are few.
    common: Vec<(Tag, Vec<u8>)>,
    codes: HashMap<u32, Vec<Range<u64>>>,
    stacks: HashMap<u32, Place>,
}

/// A stack's record, with the nearest base that has a frame to give it.
#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    length: u32,
    base: u32,
    shared: u32,
}

/// Records that make a trace of a few sites.
pub struct Excerpt {
    records: Vec<(Tag, Vec<u8>)>,
    passed: usize,
}

impl Source for Excerpt {
    fn next(&mut self) -> Result<Option<Record<'_>>, Cause> {
        self.passed += 1;
        Ok(self.records.get(self.passed - 1).map(|(tag, payload)| Record { tag: *tag, offset: 0, payload }))
    }
}

impl Index {
    pub fn add(&mut self, Record { tag, offset, payload }: &Record) {
        let (offset, length) = (offset + 8, payload.len() as u32);
        match tag {
            Tag::Name | Tag::Module => self.common.push((*tag, payload.to_vec())),
            Tag::Code => {
                if let Ok((code, _)) = Code::read_from_prefix(payload) {
                    self.codes.entry(code.id).or_default().push(offset..offset + u64::from(length));
                }
            }
            Tag::Stack => {
                let Ok((Stack { id, mut base, shared, .. }, _)) = Stack::read_from_prefix(payload) else {
                    return;
                };
                // The check of offsets keeps a damaged file from making a loop.
                let mut before = offset;
                while let Some(place) = self
                    .stacks
                    .get(&base)
                    .filter(|place| shared > 0 && place.shared >= shared && place.offset < before)
                {
                    (base, before) = (place.base, place.offset);
                }
                self.stacks.insert(id, Place { offset, length, base, shared });
            }
            _ => {}
        }
    }

    pub fn excerpt<'a>(&self, file: &File, sites: impl Iterator<Item = &'a Site>) -> Result<Excerpt, Cause> {
        let (mut records, mut stacks, mut codes) =
            (self.common.clone(), HashSet::default(), HashSet::default());
        for site in sites {
            for id in [site.stack, site.python_stack].into_iter().filter(|&id| id != 0 && stacks.insert(id)) {
                let frames = self.frames(file, id)?;
                for frame in &frames {
                    let FrameKind::Python { code, .. } = frame.kind() else { continue };
                    for range in self.codes.get(&code).filter(|_| codes.insert(code)).into_iter().flatten() {
                        records.push((Tag::Code, read(file, range.clone())?));
                    }
                }
                let whole = Stack { id, base: 0, shared: 0, flags: 0 };
                records.push((Tag::Stack, [whole.as_bytes(), frames.as_bytes()].concat()));
            }
            records.push((Tag::Site, site.as_bytes().to_vec()));
        }
        Ok(Excerpt { records, passed: 0 })
    }

    /// Innermost first.
    fn frames(&self, file: &File, mut id: u32) -> Result<Vec<Frame>, Cause> {
        let (mut frames, mut wanted) = (Vec::new(), u32::MAX);
        while let Some(place) = self.stacks.get(&id).filter(|place| place.shared < wanted) {
            let payload = read(file, place.offset..place.offset + u64::from(place.length))?;
            let own = payload[size_of::<Stack>()..].as_chunks::<8>().0;
            let own = &own[own.len().saturating_sub((wanted - place.shared) as usize)..];
            frames.extend(own.iter().map(|&word| Frame(u64::from_le_bytes(word))));
            (id, wanted) = (place.base, place.shared);
        }
        Ok(frames)
    }
}

fn read(file: &File, range: Range<u64>) -> Result<Vec<u8>, Cause> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}
