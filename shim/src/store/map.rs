//! A hash map that any thread can add to, and that never shrinks or moves.
//!
//! Each bucket is a tree that branches on further bits of the key, so the map grows without ever
//! being resized, and adding is one compare-and-swap.

use super::arena::{DENSE, SPARSE, Slot};

/// 128 bits that stand for a value. Two values with the same key are taken to be the same.
///
/// The halves are separate hashes with different factors, and each spreads a word over all of its bits
/// before the next comes in. If they act as random functions, a billion values have a collision with a
/// chance of 10^-20. They have no random key, since processes compare them with each other's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u64, u64);

impl Key {
    pub const EMPTY: Key = Key(0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344);

    #[inline(always)]
    pub fn and(self, word: u64) -> Key {
        let fold = |value: u64, factor: u64| {
            let product = u128::from(value) * u128::from(factor);
            product as u64 ^ (product >> 64) as u64
        };
        Key(
            fold(self.0 ^ word, 0x9e37_79b9_7f4a_7c15),
            fold(self.1.wrapping_add(word), 0xd1b5_4a32_d192_ed03),
        )
    }

    #[inline(always)]
    pub fn of(words: impl IntoIterator<Item = u64>) -> Key {
        words.into_iter().fold(Key::EMPTY, Key::and)
    }

    /// The key with 16 of its bits replaced by a chosen bucket. Values that come close in time can then share
    /// a tree, which stays in the processor's cache.
    #[inline(always)]
    pub fn in_bucket(self, bucket: u16) -> Key {
        Key(self.0 << 16 | u64::from(bucket), self.1)
    }

    /// Half of it, for telling a few values apart, such as runs and jobs.
    pub fn word(self) -> u64 {
        self.0
    }

    pub fn and_bytes(self, bytes: &[u8]) -> Key {
        let word = |chunk: &[u8]| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        bytes.chunks(8).map(word).fold(self.and(bytes.len() as u64), Key::and)
    }
}

pub struct Map<V: 'static> {
    buckets: &'static [Slot<Node<V>>],
}

struct Node<V: 'static> {
    key: Key,
    value: V,
    children: [Slot<Node<V>>; 4],
}

impl<V: Sync> Map<V> {
    pub fn new(bucket_bits: u32) -> Option<Self> {
        Some(Map { buckets: SPARSE.slice(1 << bucket_bits)? })
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&'static V> {
        self.find(key, |slot| slot.get())
    }

    /// Returns the value that the key has afterwards: `value`, or one that was added first.
    pub fn add(&self, key: Key, value: V) -> Option<&'static V> {
        let node: &'static Node<V> = DENSE.put(Node { key, value, children: [const { Slot::new() }; 4] })?;
        self.find(key, |slot| slot.get().or_else(|| Some(slot.set(node))))
    }

    /// Threads that race may each run `make`, and all get the same one of the results.
    #[inline]
    pub fn get_or_add(&self, key: Key, make: impl FnOnce() -> Option<V>) -> Option<&'static V> {
        self.get(key).or_else(|| self.add(key, make()?))
    }

    #[inline(always)]
    fn find(
        &self,
        key: Key,
        enter: impl Fn(&Slot<Node<V>>) -> Option<&'static Node<V>>,
    ) -> Option<&'static V> {
        let mut node = enter(self.buckets.get(key.0 as usize & self.buckets.len().wrapping_sub(1))?)?;
        let mut path = key.1;
        while node.key != key {
            node = enter(node.children.get(path as usize & 3)?)?;
            path = path.rotate_right(2);
        }
        Some(&node.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racing_threads_agree_on_every_value() {
        let map = Map::<u64>::new(2).unwrap();
        let fill = |thread: u64| {
            (0..5000).map(|n| *map.get_or_add(Key::of([n]), || Some(n * 4 + thread)).unwrap()).collect()
        };
        let seen: Vec<Vec<u64>> = std::thread::scope(|scope| {
            [0, 1, 2, 3]
                .map(|thread| scope.spawn(move || fill(thread)))
                .map(|each| each.join().unwrap())
                .into()
        });
        assert!(seen.iter().all(|values| values == &seen[0]));
        assert!(seen[0].iter().map(|value| value / 4).eq(0..5000));
        assert_eq!(map.get(Key::of([5000])), None);
    }
}
