//! Mappings, which can be unmapped in parts and mapped over.

use super::{Object, Registry, Space};
use crate::record::{Shares, Stamp};
use core::ops::Range;

impl Registry {
    pub(super) fn map(&mut self, mapping: Object, shares: &mut Shares) -> Option<()> {
        self.unmap(mapping.key..mapping.end(), u64::MAX, shares)?;
        self.space_mut(Space::Mapping).set(mapping.key, mapping)
    }

    pub(super) fn unmap(&mut self, range: Range<usize>, sequence: u64, shares: &mut Shares) -> Option<()> {
        let mut from = range.start;
        while let Some(old) =
            self.first_from(Space::Mapping, from).filter(|old| old.key < range.end && from < range.end)
        {
            from = old.end();
            if self.remove(Space::Mapping, old.key, sequence, shares).is_none() {
                continue;
            }
            if old.stamp != Stamp::UNCOUNTED {
                self.vacate(old.key.max(range.start)..old.end().min(range.end), sequence, shares);
            }
            // A program that keeps a mapping's start still owns what lies behind a hole in it.
            let behind = if old.key < range.start { old.stamp.exempt() } else { old.stamp };
            for (rest, stamp) in [(old.key..range.start, old.stamp), (range.end..old.end(), behind)] {
                if !rest.is_empty() {
                    // The last page may be asked for only in part.
                    let bytes =
                        (old.key + old.bytes as usize).min(rest.end).saturating_sub(rest.start) as u64;
                    shares.add(stamp, bytes as i64, 1);
                    self.space_mut(Space::Mapping).set(
                        rest.start,
                        Object { key: rest.start, extent: rest.len(), bytes, stamp, ..old },
                    )?;
                }
            }
        }
        Some(())
    }

    pub(super) fn remap(
        &mut self,
        range: Range<usize>,
        sequence: u64,
        to: Object,
        shares: &mut Shares,
    ) -> Option<()> {
        let old = self
            .first_from(Space::Mapping, range.start)
            .filter(|old| old.key <= range.start && old.created < sequence);
        self.unmap(range, sequence, shares)?;
        let Some(old) = old else { return self.unmap(to.key..to.end(), to.created, shares) };
        let stamp = if old.stamp.is_exempt() { old.stamp } else { to.stamp };
        shares.add(stamp, to.bytes as i64, 1);
        self.map(Object { stamp, ..to }, shares)
    }
}
