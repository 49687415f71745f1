//! From a trace's ids to indexes.

use foldhash::HashMap;

/// A fresh page of zeros would fault twice, being read before it is written.
const ABSENT: u32 = u32::MAX;

/// Ids are nearly dense, and neighbours are used together, so an array is several times as fast as
/// hashing. The ids that would make it mostly empty go to a map.
#[derive(Default)]
pub struct IdMap {
    near: Vec<u32>,
    far: HashMap<u32, u32>,
    /// How many ids have come, or are expected.
    count: usize,
}

impl IdMap {
    /// For some of about so many ids, which may come in any order.
    pub fn among(count: usize) -> IdMap {
        IdMap { near: vec![ABSENT; count], far: HashMap::default(), count }
    }

    /// `index` is less than `u32::MAX`.
    #[inline]
    pub fn insert(&mut self, id: u32, index: u32) {
        self.count += 1;
        if id as usize >= 8 * self.count + (64 << 10) {
            self.far.insert(id, index);
            return;
        }
        if id as usize >= self.near.len() {
            self.near.resize(id as usize + 1, ABSENT);
        }
        self.near[id as usize] = index;
    }

    pub fn replace_each(&mut self, mut new: impl FnMut(u32) -> u32) {
        let indexes = self.near.iter_mut().filter(|index| **index != ABSENT).chain(self.far.values_mut());
        indexes.for_each(|index| *index = new(*index));
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<u32> {
        self.near.get(id as usize).filter(|&&index| index != ABSENT).or_else(|| self.far.get(&id)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::IdMap;

    #[test]
    fn an_id_keeps_its_latest_index_as_the_array_grows_past_it() {
        let mut map = IdMap::default();
        for (id, index) in [(u32::MAX, 0), (100_000, 1), (100_001, 2)].into_iter().chain((1..9000).zip(3..)) {
            map.insert(id, index);
        }
        map.insert(100_001, 7);
        let found = [0, 1, 9000, 100_000, 100_001, u32::MAX].map(|id| map.get(id));
        assert_eq!(found, [None, Some(3), None, Some(1), Some(7), Some(0)]);
        assert_eq!(map.near.len(), 100_002);
    }
}
