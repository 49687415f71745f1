//! Sorts sites into the sets that are one [`Call`](super::Call) each.

use foldhash::HashMap;
use gpuleak_format::Site;

use crate::read::{IdMap, Trace};
use crate::symbolize::stacks::Stack;

/// A stack, the API and the pool, and the context, flags, memory and device.
type Key = (Stack, [u32; 2], u32, u32, u16, i16);

/// Sets are numbered as they appear.
pub(super) struct SiteSets<'a> {
    /// A call's texts are slow to hash, so one of the ids that each has stands for it.
    texts: HashMap<u32, u32>,
    sets: Vec<Set<'a>>,
    members: Vec<Member>,
    /// The first set at each node. Most nodes have no other, and hashing would miss the cache.
    by_node: IdMap,
    by_key: HashMap<Key, u32>,
    by_site: IdMap,
}

struct Set<'a> {
    stack: Stack,
    site: &'a Site,
    /// Its first and its last member.
    ends: [u32; 2],
}

struct Member {
    site: u32,
    /// The next of its set, or 0.
    next: u32,
}

impl<'a> SiteSets<'a> {
    pub fn new(trace: &Trace) -> Self {
        let ids: HashMap<&str, u32> = trace.names.iter().map(|(&id, name)| (name.as_str(), id)).collect();
        SiteSets {
            texts: trace.names.iter().map(|(&id, name)| (id, ids[name.as_str()])).collect(),
            sets: Vec::new(),
            members: Vec::new(),
            by_node: IdMap::among(trace.sites.len()),
            by_key: HashMap::default(),
            by_site: IdMap::among(trace.sites.len()),
        }
    }

    pub fn add(&mut self, site: &'a Site, stack: Stack) {
        let (node, new) = (stack.node.index() as u32, self.sets.len() as u32);
        let index = match self.by_node.get(node) {
            None => {
                self.by_node.insert(node, new);
                new
            }
            Some(index) => {
                let (key, set) = (self.key(site, stack), &self.sets[index as usize]);
                if key == self.key(set.site, set.stack) {
                    index
                } else {
                    *self.by_key.entry(key).or_insert(new)
                }
            }
        };
        let member = self.members.len() as u32;
        match self.sets.get_mut(index as usize) {
            Some(Set { ends: [_, last], .. }) => {
                self.members[std::mem::replace(last, member) as usize].next = member;
            }
            None => self.sets.push(Set { stack, site, ends: [member; 2] }),
        }
        self.members.push(Member { site: site.id, next: 0 });
        self.by_site.insert(site.id, index);
    }

    fn key(&self, site: &Site, stack: Stack) -> Key {
        let names = [site.api, site.pool].map(|id| self.texts.get(&id).copied().unwrap_or(0));
        (stack, names, site.context, super::flags_of(site), site.memory, site.device.max(-1))
    }

    pub fn count(&self) -> usize {
        self.sets.len()
    }

    /// A set's stack, and its first site.
    pub fn first(&self, set: usize) -> (Stack, &'a Site) {
        (self.sets[set].stack, self.sets[set].site)
    }

    /// The ids of a set's sites, in the order in which they were added.
    pub fn sites(&self, set: usize) -> impl Iterator<Item = u32> {
        let member = |index: u32| &self.members[index as usize];
        let next = move |last: &&Member| (last.next != 0).then(|| member(last.next));
        std::iter::successors(Some(member(self.sets[set].ends[0])), next).map(|member| member.site)
    }

    pub fn index_of(&self, site: u32) -> Option<u32> {
        self.by_site.get(site)
    }

    /// The index of each site's set.
    pub fn into_indexes(self) -> IdMap {
        self.by_site
    }
}
