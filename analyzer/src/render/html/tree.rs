//! The call tree of the flame graph: all groups' stacks, merged by the names of their frames.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::views::{Category, View};
use crate::render::frames;
use crate::render::words::{printable, shorten};
use crate::report::{Group, Report};
use crate::symbolize::stacks::{Node, Party, PlaceId, Stacks};
use crate::util::total::Total;

const ROOT: u32 = 0;
const API_LENGTH: usize = 100;
const FOLDED: &str = "[small stacks, folded]";
/// A leak is folded only after everything else, unless it is this many times smaller.
const LEAK_WORTH: f64 = 1e9;

#[derive(Default)]
pub struct Tree {
    pub names: Vec<String>,
    /// The parent and the name of each node but the root, which is number 0. Parents come first.
    pub nodes: Vec<(u32, u32)>,
    /// What the stacks that end at a node hold.
    pub samples: BTreeMap<(u32, Category), Total>,
    /// Whether Python's frames stand for the interpreter's.
    pub scripted: bool,
    name_ids: HashMap<String, u32>,
    node_ids: HashMap<(u32, u32), u32>,
}

impl Tree {
    pub fn of(report: &Report, views: &[View]) -> Tree {
        let stacks = &report.stacks;
        let scripted = stacks.place_ids().any(|place| stacks.place(place).python);
        let tree = Tree { scripted, ..Tree::default() };
        let mut builder = Builder { stacks, tree, nodes: HashMap::default(), places: HashMap::default() };
        for view in views {
            for (_, group) in &view.members {
                let node = builder.leaf(group);
                *builder.tree.samples.entry((node, view.category)).or_default() +=
                    Total { bytes: group.weight(), objects: group.total.objects };
            }
            for (name, total) in &view.without_stack {
                let name = builder.tree.name(name);
                let node = builder.tree.child(ROOT, name);
                *builder.tree.samples.entry((node, view.category)).or_default() += *total;
            }
        }
        builder.tree
    }

    /// Keeps at most `limit` nodes, and the totals. Also gives how many samples lost their inner frames.
    pub fn fold(self, limit: usize) -> (Tree, usize) {
        if self.nodes.len() <= limit {
            return (self, 0);
        }
        let worth = self.worth();
        // A parent is worth at least its child, and goes first among equals.
        let mut order: Vec<usize> = (1..worth.len()).collect();
        order.select_nth_unstable_by(limit, |&a, &b| worth[b].total_cmp(&worth[a]).then(a.cmp(&b)));
        let mut kept = vec![false; worth.len()];
        order[..limit].iter().for_each(|&node| kept[node] = true);
        kept[ROOT as usize] = true;

        let mut tree = Tree { scripted: self.scripted, ..Tree::default() };
        let mut moved = vec![ROOT];
        for (node, &(parent, name)) in (1..).zip(&self.nodes) {
            let above = moved[parent as usize];
            let name = match (kept[node], kept[parent as usize]) {
                (true, _) => Some(self.names[name as usize].as_str()),
                (_, true) => Some(FOLDED),
                _ => None,
            };
            let name = name.map(|name| tree.name(name));
            moved.push(name.map_or(above, |name| tree.child(above, name)));
        }
        for (&(node, category), &total) in &self.samples {
            *tree.samples.entry((moved[node as usize], category)).or_default() += total;
        }
        (tree, self.samples.keys().filter(|(node, _)| !kept[*node as usize]).count())
    }

    /// By a node's share of each category, so that every view of the graph keeps its wide frames.
    fn worth(&self) -> Vec<f64> {
        let mut sums = BTreeMap::<Category, Total>::new();
        self.samples.iter().for_each(|(&(_, category), &total)| *sums.entry(category).or_default() += total);
        let mut worth = vec![0.0; self.nodes.len() + 1];
        for (&(node, category), total) in &self.samples {
            let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
            let sum = sums[&category];
            let factor = if category.is_leak() { LEAK_WORTH } else { 1.0 };
            worth[node as usize] +=
                factor * (share(total.bytes, sum.bytes) + share(total.objects, sum.objects));
        }
        for (index, &(parent, _)) in self.nodes.iter().enumerate().rev() {
            worth[parent as usize] += worth[index + 1];
        }
        worth
    }

    fn name(&mut self, name: &str) -> u32 {
        self.name_ids.get(name).copied().unwrap_or_else(|| {
            self.name_ids.insert(name.into(), self.names.len() as u32);
            self.names.push(name.into());
            self.names.len() as u32 - 1
        })
    }

    /// Direct recursion, and a run of unnamed code in one module, make one frame.
    fn child(&mut self, parent: u32, name: u32) -> u32 {
        if parent != ROOT && self.nodes[parent as usize - 1].1 == name {
            return parent;
        }
        *self.node_ids.entry((parent, name)).or_insert_with(|| {
            self.nodes.push((parent, name));
            self.nodes.len() as u32
        })
    }
}

struct Builder<'a> {
    stacks: &'a Stacks,
    tree: Tree,
    nodes: HashMap<Node, u32>,
    /// The names at each place, outermost first.
    places: HashMap<PlaceId, Vec<u32>>,
}

impl Builder<'_> {
    /// The innermost place says what allocated, even if it is the interpreter's. Beneath it comes
    /// the API, for a leak with the line of the call, which tells one function's leaks apart.
    fn leaf(&mut self, group: &Group) -> u32 {
        let Some((caller, place)) = self.stacks.split(frames::caller(self.stacks, group.location)) else {
            return ROOT;
        };
        let parent = self.node(caller);
        let node = self.extend(parent, place);
        let Some(api) = &group.api else { return node };
        let mut name = printable(&shorten(api, API_LENGTH)).into_owned();
        let call = self.stacks.frames(group.location.stack.node).nth(group.location.hidden);
        if let Some(call) = call.filter(|call| group.verdict.is_leak() && call.line.is_some()) {
            name += &format!(" ({})", frames::short_position(&call));
        }
        let name = self.tree.name(&name);
        self.tree.child(node, name)
    }

    fn node(&mut self, mut node: Node) -> u32 {
        let mut pending = Vec::new();
        while let Some((caller, place)) = self.stacks.split(node).filter(|_| !self.nodes.contains_key(&node))
        {
            pending.push((node, place));
            node = caller;
        }
        let mut found = self.nodes.get(&node).copied().unwrap_or(ROOT);
        for (node, place) in pending.into_iter().rev() {
            if !(self.tree.scripted && self.stacks.place(place).party == Party::Interpreter) {
                found = self.extend(found, place);
            }
            self.nodes.insert(node, found);
        }
        found
    }

    fn extend(&mut self, node: u32, place: PlaceId) -> u32 {
        let names = self.places.entry(place).or_insert_with(|| {
            self.stacks.frames_at(place).rev().map(|frame| self.tree.name(&frames::label(&frame))).collect()
        });
        names.iter().fold(node, |node, &name| self.tree.child(node, name))
    }
}

#[cfg(test)]
mod tests {
    use gpuleak_format::Memory;

    use super::*;
    use crate::report::Verdict;

    #[test]
    fn folding_keeps_the_totals_and_a_small_leak() {
        let mut tree = Tree::default();
        let mut add = |path: [&str; 3], verdict, bytes| {
            let node = path.iter().fold(ROOT, |node, name| {
                let name = tree.name(name);
                tree.child(node, name)
            });
            tree.samples.insert((node, Category::End(verdict, Memory::Host)), Total { bytes, objects: 1 });
        };
        for number in 1..=100 {
            add(["main", &format!("held{number}"), "inner"], Verdict::Reachable, number * 1000);
        }
        add(["main", "lose", "leak"], Verdict::Lost, 1);
        let (tree, folded) = tree.fold(5);
        assert_eq!(tree.names, ["main", FOLDED, "held100", "inner", "lose", "leak"]);
        assert_eq!(folded, 99);
        assert_eq!(tree.samples.values().copied().sum::<Total>(), Total { bytes: 5_050_001, objects: 101 });
    }
}
