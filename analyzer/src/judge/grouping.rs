//! Merges the groups of a process that read the same, and puts them in order.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::report::Group;

pub struct Grouping<Tag> {
    groups: Vec<Group>,
    /// For each group, the tag that it was first added with.
    tags: Vec<Tag>,
    /// A key is half the size of its group, so this has only indexes.
    indexes: HashTable<usize>,
    hasher: RandomState,
}

impl<Tag: Copy> Grouping<Tag> {
    pub fn expecting(count: usize) -> Self {
        Grouping {
            groups: Vec::with_capacity(count),
            tags: Vec::with_capacity(count),
            indexes: HashTable::with_capacity(count),
            hasher: RandomState::default(),
        }
    }

    pub fn add(&mut self, group: Group, tag: Tag) {
        let hash = |group| self.hasher.hash_one(key(group));
        let is_same = |&index: &usize| key(&self.groups[index]) == key(&group);
        match self.indexes.entry(hash(&group), is_same, |&index| hash(&self.groups[index])) {
            Entry::Occupied(index) => absorb(&mut self.groups[*index.get()], group),
            Entry::Vacant(slot) => {
                slot.insert(self.groups.len());
                self.groups.push(group);
                self.tags.push(tag);
            }
        }
    }

    /// The groups by verdict, the heaviest first, and the tag of each.
    pub fn finish(self) -> (Vec<Group>, Vec<Tag>) {
        let Grouping { mut groups, tags, .. } = self;
        let rank = |group: &Group| (group.verdict, Reverse(group.weight()), Reverse(group.total));
        let mut order: Vec<_> = groups.iter().map(rank).zip(0..).collect();
        order.sort_by_key(|&(rank, _)| rank);
        let mut order: Vec<usize> = order.into_iter().map(|(_, index)| index).collect();
        let tags = order.iter().map(|&index| tags[index]).collect();
        permute(&mut groups, &mut order);
        groups.shrink_to_fit();
        (groups, tags)
    }
}

fn key(group: &Group) -> impl Hash + Eq {
    let Group { verdict, memory, view, device, context, location, api, pool, exemption, .. } = group;
    (verdict, memory, view, device, context, location, api, pool, exemption)
}

fn absorb(sum: &mut Group, group: Group) {
    if group.holder.is_some() && (sum.holder.is_none() || group.total > sum.total) {
        sum.holder = group.holder;
    }
    sum.total += group.total;
    sum.overhead = sum.overhead.saturating_add(group.overhead);
    sum.estimated |= group.estimated;
    if let Some((sum, trend)) = sum.trend.as_mut().zip(group.trend) {
        sum.add(&trend);
    }
    sum.cost = [sum.cost, group.cost].into_iter().flatten().reduce(u64::saturating_add);
}

/// Moves the item at `order[index]` to `index`, one cycle at a time.
fn permute<T>(items: &mut [T], order: &mut [usize]) {
    for start in 0..items.len() {
        let mut index = start;
        loop {
            let from = std::mem::replace(&mut order[index], index);
            if from == start {
                break;
            }
            items.swap(index, from);
            index = from;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn items_end_up_in_the_given_order(order in Just(Vec::from_iter(0..20)).prop_shuffle()) {
            let mut items = Vec::from_iter(0..20);
            super::permute(&mut items, &mut order.clone());
            prop_assert_eq!(items, order);
        }
    }
}
