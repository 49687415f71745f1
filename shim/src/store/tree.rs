//! An ordered map for one thread at a time: a treap, whose nodes are reused and never freed.

use super::arena::DENSE;

type Link<V> = Option<&'static mut Node<V>>;

/// What a search reads lies in one cache line.
#[repr(C, align(32))]
struct Node<V: 'static> {
    key: usize,
    left: Link<V>,
    right: Link<V>,
    value: V,
}

pub struct Tree<V: 'static> {
    root: Link<V>,
    /// Chained through `left`.
    spare: Link<V>,
}

/// A node stands above those of lower priority. Scrambled keys keep the tree shallow.
fn priority(key: usize) -> u64 {
    let mixed = (key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0xd1b5_4a32_d192_ed03)
}

impl<V: Copy> Tree<V> {
    pub const fn new() -> Self {
        Tree { root: None, spare: None }
    }

    /// The link that holds `key`, or else the first one whose node doesn't satisfy `pass`.
    fn descend(mut link: &mut Link<V>, key: usize, pass: impl Fn(usize) -> bool) -> &mut Link<V> {
        while link.as_ref().is_some_and(|node| node.key != key && pass(node.key)) {
            if let Some(node) = link {
                link = if key < node.key { &mut node.left } else { &mut node.right };
            }
        }
        link
    }

    pub fn get_mut(&mut self, key: usize) -> Option<&mut V> {
        Self::descend(&mut self.root, key, |_| true).as_mut().map(|node| &mut node.value)
    }

    /// Sets the value of `key`. `None` if memory ran out.
    pub fn set(&mut self, key: usize, value: V) -> Option<()> {
        self.replace(key, value).map(drop)
    }

    /// [`set`](Self::set), with the value that it had.
    #[inline(always)]
    pub fn replace(&mut self, key: usize, value: V) -> Option<Option<V>> {
        let rank = priority(key);
        let link = Self::descend(&mut self.root, key, |other| priority(other) > rank);
        if let Some(node) = link.as_mut().filter(|node| node.key == key) {
            return Some(Some(core::mem::replace(&mut node.value, value)));
        }
        let node = match self.spare.take() {
            Some(node) => {
                self.spare = node.left.take();
                (node.key, node.value) = (key, value);
                node
            }
            None => DENSE.put(Node { key, value, left: None, right: None })?,
        };
        // Split what was here into the keys below the new one and those above.
        let mut rest = link.take();
        let node = link.insert(node);
        let (mut below, mut above) = (&mut node.left, &mut node.right);
        while let Some(next) = rest {
            if next.key < key {
                rest = next.right.take();
                below = &mut below.insert(next).right;
            } else {
                rest = next.left.take();
                above = &mut above.insert(next).left;
            }
        }
        Some(None)
    }

    #[inline(always)]
    pub fn remove_if(&mut self, key: usize, condition: impl FnOnce(&V) -> bool) -> Option<V> {
        let mut link = Self::descend(&mut self.root, key, |_| true);
        let node = link.take_if(|node| condition(&node.value))?;
        let (mut below, mut above) = (node.left.take(), node.right.take());
        loop {
            match (below, above) {
                (Some(low), Some(high)) if priority(low.key) > priority(high.key) => {
                    (below, above) = (low.right.take(), Some(high));
                    link = &mut link.insert(low).right;
                }
                (Some(low), Some(high)) => {
                    (below, above) = (Some(low), high.left.take());
                    link = &mut link.insert(high).left;
                }
                (rest, None) | (None, rest) => break *link = rest,
            }
        }
        node.left = self.spare.take();
        Some(self.spare.insert(node).value)
    }

    /// The entry nearest to `key`, on the side that `upward` says, or at it.
    #[inline(always)]
    fn nearest(&self, key: usize, upward: bool) -> Option<(usize, V)> {
        let (mut link, mut best) = (&self.root, None);
        while let Some(node) = link {
            if node.key == key || (node.key > key) == upward {
                best = Some(node);
            }
            link = match key.cmp(&node.key) {
                core::cmp::Ordering::Less => &node.left,
                core::cmp::Ordering::Equal => break,
                core::cmp::Ordering::Greater => &node.right,
            };
        }
        best.map(|node| (node.key, node.value))
    }

    pub fn at_or_before(&self, key: usize) -> Option<(usize, V)> {
        self.nearest(key, false)
    }

    pub fn at_or_after(&self, key: usize) -> Option<(usize, V)> {
        self.nearest(key, true)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, V)> {
        core::iter::successors(self.at_or_after(0), |&(key, _)| self.at_or_after(key.checked_add(1)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn agrees_with_the_standard_map() {
        let (mut tree, mut model, mut seed) = (Tree::new(), BTreeMap::new(), 7u64);
        for step in 0..20_000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let key = (seed >> 40) as usize % 500 * 4096;
            if seed >> 63 == 0 {
                tree.set(key, step).unwrap();
                model.insert(key, step);
            } else {
                assert_eq!(tree.remove_if(key, |_| true), model.remove(&key));
            }
            let pair = |(key, value): (&usize, &i32)| (*key, *value);
            assert_eq!(tree.at_or_before(key + 1), model.range(..=key + 1).next_back().map(pair));
            assert_eq!(tree.at_or_after(key), model.range(key..).next().map(pair));
        }
        assert!(tree.iter().eq(model));
    }
}
