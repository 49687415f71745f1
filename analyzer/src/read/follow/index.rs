//! A trace's stacks, and where its Python code is. Nearly all are never looked at, so none is expanded.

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
    /// The own frames of all stacks.
    frames: Vec<Frame>,
}

/// Where a stack's own frames are, with the nearest base that has a frame to give it.
#[derive(Clone, Copy)]
struct Place {
    first: u32,
    count: u32,
    /// How many stacks came before it.
    number: u32,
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
                let Ok((Stack { id, mut base, shared, .. }, own)) = Stack::read_from_prefix(payload) else {
                    return;
                };
                // The check of their order keeps a damaged file from making a loop.
                let (first, number) = (self.frames.len() as u32, self.stacks.len() as u32);
                let mut before = number;
                while let Some(place) = self
                    .stacks
                    .get(&base)
                    .filter(|place| shared > 0 && place.shared >= shared && place.number < before)
                {
                    (base, before) = (place.base, place.number);
                }
                let own = own.as_chunks::<8>().0;
                self.frames.extend(own.iter().map(|&word| Frame(u64::from_le_bytes(word))));
                self.stacks.insert(id, Place { first, count: own.len() as u32, number, base, shared });
            }
            _ => {}
        }
    }

    pub fn excerpt<'a>(&self, file: &File, sites: impl Iterator<Item = &'a Site>) -> Result<Excerpt, Cause> {
        let (mut records, mut stacks, mut codes) =
            (self.common.clone(), HashSet::default(), HashSet::default());
        for site in sites {
            for id in [site.stack, site.python_stack].into_iter().filter(|&id| id != 0 && stacks.insert(id)) {
                let frames = self.frames(id);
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
    fn frames(&self, mut id: u32) -> Vec<Frame> {
        let (mut frames, mut wanted) = (Vec::new(), u32::MAX);
        while let Some(place) = self.stacks.get(&id).filter(|place| place.shared < wanted) {
            let own = &self.frames[place.first as usize..][..place.count as usize];
            frames.extend(&own[own.len().saturating_sub((wanted - place.shared) as usize)..]);
            (id, wanted) = (place.base, place.shared);
        }
        frames
    }
}

fn read(file: &File, range: Range<u64>) -> Result<Vec<u8>, Cause> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}
