//! The descriptors that virtual memory was exported to. The memory lives until the last is closed.
//!
//! There are too many ways to close or copy a descriptor to hook them all, so the kernel is asked now
//! and then. All are of one device file, and are told apart by a [tag](crate::sys::descriptor).

use super::{Change, Object, Registry, Space};
use crate::record::{Recorder, Shares, Stamp};
use crate::sys::{descriptor, task};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use gpuleak_format::Site;

/// When the next look at the descriptors is due.
static DUE: AtomicU64 = AtomicU64::new(NEVER);
const NEVER: u64 = u64::MAX;
/// So few are looked at on every occasion. With more, that gets one part in [`TIME_SHARE`] of the time.
const FEW: usize = 16;
const TIME_SHARE: u64 = 20;

#[derive(Clone, Copy)]
pub struct Descriptor {
    /// `None` once that is known to be closed, though a copy may be open.
    number: Option<u32>,
    tag: u8,
    /// `None` for another process's, which only must not be taken for a copy of ours.
    export: Option<Export>,
}

#[derive(Clone, Copy)]
struct Export {
    /// Its key among the physical memory.
    memory: usize,
    /// The memory's own site, and the export's. It counts under the latter while nothing else keeps it.
    created_at: Stamp,
    exported_at: Stamp,
}

#[derive(Clone, Copy)]
pub enum Step {
    Export { handle: usize, number: u32, tag: u8, stamp: Stamp },
    Receive { number: u32, tag: u8 },
    Check,
}

impl Recorder {
    /// Forgets the descriptors that have been closed, and the memory that only they kept.
    pub fn check_descriptors(&mut self) {
        if DUE.load(Relaxed) != NEVER {
            self.change(Change::Descriptor(Step::Check));
        }
    }
}

pub fn descriptors_are_due() -> bool {
    let due = DUE.load(Relaxed);
    due != NEVER && due <= task::now()
}

impl Registry {
    /// A bit for each tag that an open descriptor has.
    pub fn tags_in_use(&self) -> u64 {
        self.descriptors.iter().fold(0, |bits, (_, each)| bits | 1u64.wrapping_shl(each.tag.into()))
    }

    /// The key of the physical memory that this process exported to a descriptor.
    pub fn exported_to(&self, number: u32) -> Option<usize> {
        self.with_number(number)?.1.export.map(|export| export.memory)
    }

    fn with_number(&self, number: u32) -> Option<(usize, Descriptor)> {
        self.descriptors.iter().find(|(_, each)| each.number == Some(number))
    }

    fn export_of(&self, memory: usize) -> Option<Export> {
        self.descriptors.iter().find_map(|(_, each)| each.export.filter(|export| export.memory == memory))
    }

    pub(super) fn descriptor_step(&mut self, step: Step, shares: &mut Shares) -> Option<()> {
        let (number, tag, export) = match step {
            Step::Check => return self.check_descriptors(shares),
            Step::Receive { number, tag } => (number, tag, None),
            Step::Export { handle, number, tag, stamp } => {
                (number, tag, self.new_export(handle, stamp, shares))
            }
        };
        if let Some((key, old)) = self.with_number(number) {
            self.descriptors.set(key, Descriptor { number: None, ..old })?;
        }
        let _ = DUE.compare_exchange(NEVER, 0, Relaxed, Relaxed);
        let descriptor = Descriptor { number: Some(number), tag, export };
        self.descriptors.set(super::next_sequence() as usize, descriptor)
    }

    fn new_export(&self, handle: usize, stamp: Stamp, shares: &Shares) -> Option<Export> {
        let physical = self.get(Space::Physical, self.get(Space::PhysicalHandle, handle)?.link)?;
        let Site { memory, device, .. } =
            shares.image.site_record(physical.stamp).filter(|site| site.flags & Site::VIEW == 0)?;
        let exported_at = shares.image.site_like(stamp, |site| Site { memory, device, ..site })?;
        Some(Export { memory: physical.key, created_at: physical.stamp, exported_at })
    }

    fn check_descriptors(&mut self, shares: &mut Shares) -> Option<()> {
        let (began, mut count, mut any_closed) = (task::now(), 0, false);
        self.edit_descriptors(|registry, key, each| {
            count += 1;
            if each.number.and_then(descriptor::tag_of) != Some(each.tag) {
                any_closed = true;
                registry.descriptors.set(key, Descriptor { number: None, ..each });
            }
        });
        if any_closed {
            descriptor::each_tagged(|number, tag| self.adopt_copy(number, tag));
            self.edit_descriptors(|registry, key, _| registry.drop_if_closed(key, shares));
        }
        let pause = if count <= FEW { 0 } else { task::now().saturating_sub(began) * TIME_SHARE };
        DUE.store(if self.descriptors.at_or_after(0).is_some() { began + pause } else { NEVER }, Relaxed);
        Some(())
    }

    fn adopt_copy(&mut self, number: u32, tag: u8) {
        let closed = self.descriptors.iter().find(|(_, each)| each.number.is_none() && each.tag == tag);
        if let Some((key, each)) = closed.filter(|_| self.with_number(number).is_none()) {
            self.descriptors.set(key, Descriptor { number: Some(number), ..each });
        }
    }

    fn drop_if_closed(&mut self, key: usize, shares: &mut Shares) {
        let closed = self.descriptors.remove_if(key, |each| each.number.is_none());
        if let Some(Export { memory, .. }) = closed.and_then(|closed| closed.export)
            && self.get(Space::Physical, memory).is_some_and(|memory| memory.references == 0)
        {
            self.abandon_physical(memory, shares);
        }
    }

    /// The memory has no handle and no mapping left, so it goes unless a descriptor keeps it.
    pub(super) fn abandon_physical(&mut self, key: usize, shares: &mut Shares) {
        match self.export_of(key).zip(self.get(Space::Physical, key)) {
            Some((export, memory)) => {
                self.recount(Object { references: 0, ..memory }, export.exported_at, shares);
                // Only its history can show that such memory leaks.
                shares.image.checkpoint();
            }
            None => _ = self.remove(Space::Physical, key, u64::MAX, shares),
        }
    }

    /// Undoes that, for memory that is imported again.
    pub(super) fn reclaim_physical(&mut self, key: usize, shares: &mut Shares) {
        if let Some((export, memory)) = self.export_of(key).zip(self.get(Space::Physical, key)) {
            self.recount(memory, export.created_at, shares);
        }
    }

    fn recount(&mut self, memory: Object, stamp: Stamp, shares: &mut Shares) {
        shares.add(memory.stamp, -(memory.bytes as i64), -1);
        shares.add(stamp, memory.bytes as i64, 1);
        self.replace(Space::Physical, Object { stamp, ..memory });
    }

    fn edit_descriptors(&mut self, mut edit: impl FnMut(&mut Self, usize, Descriptor)) {
        let mut from = 0;
        while let Some((key, each)) = self.descriptors.at_or_after(from) {
            edit(self, key, each);
            from = key + 1;
        }
    }
}
