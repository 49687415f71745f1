//! Turns the short forms of records into the plain ones, which are all that the rest of the reader knows.

use std::ops::Range;

use gpuleak_format::{
    Amount, Finding, Item, LogCoder, LogEntry, LogState, NarrowShare, NarrowTally, Packed, SavedTally, Share,
    Tag, Tally, Unpacker,
};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// The plain records that one short one stands for.
#[derive(Default)]
pub struct Expansion {
    records: Vec<(Tag, Range<usize>)>,
    payloads: Vec<u8>,
    /// Its record may yet get more entries.
    pub is_open: bool,
}

impl Expansion {
    pub fn is_needed(tag: Tag) -> bool {
        matches!(
            tag,
            Tag::Log
                | Tag::PackedSamples
                | Tag::PackedFindings
                | Tag::PackedSavedTally
                | Tag::ShortTally
                | Tag::NarrowTally
        )
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn get(&self, index: usize) -> Option<(Tag, &[u8])> {
        self.records.get(index).map(|(tag, range)| (*tag, &self.payloads[range.clone()]))
    }

    /// Replaces the contents. `None` if the record is damaged.
    pub fn fill(&mut self, tag: Tag, payload: &[u8]) -> Option<()> {
        self.records.clear();
        self.payloads.clear();
        self.is_open = false;
        match tag {
            Tag::Log => self.log(payload),
            Tag::PackedSamples => self.list::<Amount>(Tag::Samples, payload),
            Tag::PackedFindings => self.list::<Finding>(Tag::Findings, payload),
            Tag::PackedSavedTally => self.saved_tally(payload),
            Tag::NarrowTally => {
                let NarrowTally { first_site, recorder, shares } =
                    NarrowTally::read_from_prefix(payload).ok()?.0;
                self.begin(
                    Tag::Tally,
                    &Tally { first_site, recorder, shares: shares.map(NarrowShare::widened) },
                );
                Some(())
            }
            _ => {
                let mut tally = Tally::new_zeroed();
                tally.as_mut_bytes().get_mut(..payload.len())?.copy_from_slice(payload);
                self.begin(Tag::Tally, &tally);
                Some(())
            }
        }
    }

    fn begin(&mut self, tag: Tag, record: &(impl IntoBytes + Immutable)) {
        self.records.push((tag, self.payloads.len()..self.payloads.len()));
        self.extend(record);
    }

    fn extend(&mut self, more: &(impl IntoBytes + Immutable)) {
        self.payloads.extend_from_slice(more.as_bytes());
        self.records.last_mut().expect("a record was begun").1.end = self.payloads.len();
    }

    fn log(&mut self, payload: &[u8]) -> Option<()> {
        let (word, rest) = u64::read_from_prefix(payload).ok()?;
        let state = LogState::from_word(word);
        let entries = rest.get(..state.length.into())?;
        (LogState::default().and(entries).checksum == state.checksum).then_some(())?;
        self.is_open = !state.is_full;
        let (mut bytes, mut coder) = (Unpacker(entries), LogCoder::default());
        while !bytes.0.is_empty() {
            match coder.unpack(&mut bytes)? {
                LogEntry::Site(site) => self.begin(Tag::Site, &site),
                LogEntry::Stack(stack, frames) => {
                    self.begin(Tag::Stack, &stack);
                    (0..frames)
                        .try_for_each(|_| coder.unpack_frame(&mut bytes).map(|frame| self.extend(&frame)))?;
                }
            }
        }
        Some(())
    }

    fn list<T: Item + IntoBytes + Immutable>(&mut self, tag: Tag, payload: &[u8]) -> Option<()> {
        let (packed, mut items) = items::<T>(payload)?;
        self.begin(tag, &packed.head);
        items.try_for_each(|item| item.map(|item| self.extend(&item)))
    }

    fn saved_tally(&mut self, payload: &[u8]) -> Option<()> {
        let (packed, items) = items::<(u32, Share)>(payload)?;
        let shares: Vec<_> = items.collect::<Option<_>>()?;
        let mut tally =
            Tally { first_site: shares.first()?.0, recorder: packed.recorder, ..Tally::new_zeroed() };
        for (site, share) in shares {
            *tally.shares.get_mut(site.checked_sub(tally.first_site)? as usize)? = share;
        }
        self.begin(Tag::SavedTally, &SavedTally { number: packed.head, tally });
        Some(())
    }
}

fn items<T: Item>(payload: &[u8]) -> Option<(Packed, impl Iterator<Item = Option<T>>)> {
    let (packed, rest) = Packed::read_from_prefix(payload).ok()?;
    let (mut bytes, mut site) = (Unpacker(rest), 0);
    Some((packed, (0..packed.items).map(move |_| T::unpack(&mut bytes, &mut site))))
}

#[cfg(test)]
mod tests {
    use gpuleak_format::{Frame, Packer, Site, Stack};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn expanded(tag: Tag, payload: &[u8]) -> Option<Vec<(Tag, Vec<u8>)>> {
        let mut expansion = Expansion::default();
        expansion.fill(tag, payload)?;
        Some(
            (0..).map_while(|index| expansion.get(index)).map(|(tag, bytes)| (tag, bytes.to_vec())).collect(),
        )
    }

    fn log_of(entries: &[u8]) -> Vec<u8> {
        [LogState::default().and(entries).to_word().as_bytes(), entries].concat()
    }

    fn site() -> impl Strategy<Value = Site> {
        let any_kind = any::<[u8; 32]>().prop_map(|bytes| zerocopy::transmute!(bytes));
        let few_kinds =
            (0..3u32, 0..12u32).prop_map(|(id, api)| Site { id, stack: id, api, ..Site::new_zeroed() });
        prop_oneof![any_kind, few_kinds]
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(18), ..Config::default() })]

        #[test]
        fn a_log_gives_back_its_stacks_and_sites(
            entries in prop::collection::vec((site(), any::<[u32; 4]>(), prop::collection::vec(any::<u64>(), 0..9)), 0..40),
        ) {
            let (mut room, mut coder, mut plain) = ([0; 1 << 14], LogCoder::default(), Vec::new());
            let mut packer = Packer::new(&mut room);
            for (site, [id, base, shared, flags], words) in entries {
                let (id, base) = if flags % 8 < 4 { (id, base) } else { (id % 2 + 1, id % 2) };
                let stack = Stack { id, base, shared, flags: flags % 4 };
                let (frames, start) = (Vec::from_iter(words.into_iter().map(Frame)), packer.bytes().len());
                coder.pack_stack(&mut packer, &stack, &frames).unwrap();
                let middle = packer.bytes().len();
                coder.pack_site(&mut packer, &site).unwrap();
                prop_assert!(middle - start <= LogCoder::longest_stack(frames.len()));
                prop_assert!(packer.bytes().len() - middle <= LogCoder::LONGEST_SITE);
                plain.push((Tag::Stack, [stack.as_bytes(), frames.as_bytes()].concat()));
                plain.push((Tag::Site, site.as_bytes().to_vec()));
            }
            prop_assert_eq!(expanded(Tag::Log, &log_of(packer.bytes())), Some(plain));
        }

        #[test]
        fn findings_come_back_whole(words in prop::collection::vec(any::<[u64; 4]>(), 0..40)) {
            let finding = |&[first, holder, bytes, objects]: &[u64; 4]| {
                let (reach, holder_kind) = ((first >> 32) as u16 % 5, (first >> 48) as u16 % 5);
                Finding { site: first as u32, reach, holder_kind, holder, bytes, objects }
            };
            let (findings, mut room, mut site) = (Vec::from_iter(words.iter().map(finding)), [0; 1 << 12], 0);
            let mut packer = Packer::new(&mut room);
            findings.iter().try_for_each(|finding| finding.pack(&mut packer, &mut site)).unwrap();
            let head = Packed { head: 7, recorder: 0, items: findings.len() as u32 };
            let plain = (Tag::Findings, [7u64.as_bytes(), findings.as_bytes()].concat());
            prop_assert_eq!(expanded(Tag::PackedFindings, &[head.as_bytes(), packer.bytes()].concat()), Some(vec![plain]));
        }

        #[test]
        fn any_entries_are_read_or_refused_and_a_changed_byte_is_refused(entries in prop::collection::vec(any::<u8>(), 1..60)) {
            let mut log = log_of(&entries);
            expanded(Tag::Log, &log);
            log[8 + entries.len() / 2] ^= 4;
            prop_assert_eq!(expanded(Tag::Log, &log), None);
        }
    }
}
