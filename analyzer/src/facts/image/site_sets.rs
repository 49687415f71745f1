//! Sorts sites into the sets that are one [`Call`] each.

use foldhash::HashMap;

use super::Call;
use crate::read::IdMap;

/// Sets are numbered as they appear.
pub(super) struct SiteSets {
    /// Each one's call.
    pub calls: Vec<Call>,
    /// The id of each one's first site.
    pub firsts: Vec<u32>,
    /// The later sites of the few that have any, in the order in which they were added.
    pub others: HashMap<usize, Vec<u32>>,
    /// The number of each site's set.
    pub by_site: IdMap,
}

impl SiteSets {
    /// Each site is given by its id, which is one of about `count`.
    pub fn of(sites: impl Iterator<Item = (u32, Call)>, count: usize) -> SiteSets {
        let (calls, firsts, others) = Default::default();
        let mut sets = SiteSets { calls, firsts, others, by_site: IdMap::among(count) };
        // The first set at each node. Most nodes have no other, and hashing would miss the cache.
        let (mut by_node, mut by_call) = (IdMap::among(count), HashMap::default());
        for (site, call) in sites {
            let (node, new) = (call.stack.node.index() as u32, sets.calls.len() as u32);
            let number = match by_node.get(node) {
                None => {
                    by_node.insert(node, new);
                    new
                }
                Some(number) if sets.calls[number as usize] == call => number,
                Some(_) => *by_call.entry(call.clone()).or_insert(new),
            };
            if number == new {
                sets.calls.push(call);
                sets.firsts.push(site);
            } else {
                sets.others.entry(number as usize).or_default().push(site);
            }
            sets.by_site.insert(site, number);
        }
        sets
    }
}
