//! A dict's entries, and an instance's attributes, which from 3.11 on need no dict.

use super::{AHEAD, Heap, Kind, MOST_ITEMS, Type, can_be_item};
use crate::arch::prefetch;
use crate::unwind::python::layout::Attributes;

/// Where an object keeps its attributes.
pub enum Namespace {
    Dict(usize),
    /// In the order of `keys`, which its class has. `block` is theirs alone, or 0.
    Values {
        keys: usize,
        first: usize,
        block: usize,
    },
}

impl Heap<'_> {
    /// The blocks of a dict's keys and of its values, of which it may have only the first.
    pub fn tables(&self, dict: usize) -> [usize; 2] {
        [16, 24].map(|field| self.word(dict + self.layout.head + field))
    }

    /// Each key with its value.
    pub fn entries(&self, dict: usize) -> impl Iterator<Item = (usize, usize)> {
        let [keys, values] = self.tables(dict);
        let header = if self.layout.objects.attributes == Attributes::Inline { 8 } else { 0 };
        self.entries_in(keys, (values != 0).then_some(values.wrapping_add(header)))
    }

    /// The values are in the table of keys, unless they start at `values`.
    pub(super) fn entries_in(
        &self,
        keys: usize,
        values: Option<usize>,
    ) -> impl Iterator<Item = (usize, usize)> {
        const GENERAL_KEYS: u8 = 0;
        let (entries, count, stride) = if self.layout.minor >= 11 {
            let stride = if self.byte(keys.wrapping_add(10)) == GENERAL_KEYS { 24 } else { 16 };
            let [slots, index_bytes] =
                [8, 9].map(|field| 1usize << (self.byte(keys.wrapping_add(field)) % 48));
            let count = self.word(keys.wrapping_add(24));
            // Memory that only looks like a dict could be an array of millions of numbers.
            let adds_up = count <= slots && (slots..=8 * slots).contains(&index_bytes);
            (keys.wrapping_add(32 + index_bytes), if adds_up { count } else { 0 }, stride)
        } else {
            let slots = self.word(keys.wrapping_add(8)) % MOST_ITEMS;
            let width = 1 << [0xff, 0xffff].into_iter().filter(|&most| slots > most).count();
            (keys.wrapping_add(40 + slots * width), self.word(keys.wrapping_add(32)).min(slots), 24)
        };
        let entry = move |index: usize| {
            let [key, value] = self.reader.words(entries.wrapping_add((index + 1) * stride - 16))?;
            let [value] =
                values.map_or(Some([value]), |first| self.reader.words(first.wrapping_add(8 * index)))?;
            (can_be_item(key) && can_be_item(value)).then_some((key, value))
        };
        let count = count % MOST_ITEMS;
        let fetch = move |index: usize| {
            (index < count).then(|| entry(index))?.map(|(key, value)| [key, value].map(prefetch))
        };
        (0..AHEAD).for_each(|index| _ = fetch(index));
        let indexes =
            (0..count).take_while(|_| !self.given_up.get()).inspect(move |index| _ = fetch(index + AHEAD));
        indexes.map_while(entry).filter(|&(_, value)| value != 0)
    }

    /// The value of the key with this text, if `dict` is a dict.
    pub fn lookup(&self, dict: usize, wanted: &[u8]) -> Option<usize> {
        self.type_of(dict).filter(|it| it.kind == Kind::Dict)?;
        let is_wanted = |key: usize| {
            self.word(key.wrapping_add(self.layout.length())) == wanted.len()
                && self.text(key, &mut [0; 32]) == wanted
        };
        self.entries(dict).find(|&(key, _)| is_wanted(key)).map(|(_, value)| value)
    }

    pub fn namespace(&self, object: usize, its_type: &Type) -> Option<Namespace> {
        let fields = &self.layout.objects;
        let dict = |address| Some(self.word(address)).filter(|&dict| dict != 0).map(Namespace::Dict);
        if fields.attributes == Attributes::InDict || !its_type.has(Type::MANAGED_DICT) {
            return dict(self.dict_place(object, its_type)?);
        }
        let place = object - if self.layout.is_free_threaded() { 8 } else { 24 };
        let (first, block) = match (fields.attributes, self.word(place)) {
            (Attributes::Apart, 0) => [self.word(object - 32); 2].into(),
            (Attributes::Tagged, tagged) if tagged % 2 == 1 => [tagged.wrapping_add(1); 2].into(),
            (Attributes::Inline, 0) if its_type.has(Type::INLINE_VALUES) => {
                let header = object + its_type.size as usize;
                let is_valid = self.byte(header + 3) != 0;
                (if is_valid { header + 8 } else { 0 }, 0)
            }
            _ => return dict(place),
        };
        let keys = self.word(its_type.address + self.layout.head + fields.shared_keys);
        (first != 0).then_some(Namespace::Values { keys, first, block })
    }

    fn dict_place(&self, object: usize, its_type: &Type) -> Option<usize> {
        match its_type.dict_offset as isize {
            0 => None,
            offset @ 1.. => Some(object + offset as usize),
            from_end => {
                let items = (self.word(object + self.layout.length()) as isize).unsigned_abs() % MOST_ITEMS;
                let size = (its_type.size as usize + items * its_type.item_size as usize).next_multiple_of(8);
                Some(object.wrapping_add(size).wrapping_add_signed(from_end))
            }
        }
    }
}
