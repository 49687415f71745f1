//! Growth that no stack shows alone: it is spread thinly, or one block moves between stacks.
//!
//! Curves are summed up the tree of stacks. At the lowest frame where a sum grows, the stacks that
//! added to it take the blame, and they are in no sum further up.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::gather::Source;
use crate::growth::{Curve, Rise, Rule};
use crate::stacks::{Node, PlaceId, Stacks};

/// A stack that fell this often is working memory, whose noise can hide its siblings' rise.
const RESTLESS_FALLS: usize = 8;
/// So many growing stacks that are alike make one leak, which other such stacks join.
const FAMILY: usize = 4;

pub struct Member<'a> {
    pub index: usize,
    pub source: &'a Source,
    pub curve: Curve,
    /// If it is known to grow.
    pub rise: Option<Rise>,
}

/// The members beneath a node that have no blame so far.
#[derive(Default)]
struct Subtree {
    members: Vec<usize>,
    /// The sums of the calm members and of the restless ones, from each branch.
    branches: Vec<[Curve; 2]>,
}

/// Gives the index of each source that is to blame, with the rise and its part in it.
pub fn spread(members: &[Member], stacks: &Stacks, rule: &Rule, least: u64) -> Vec<(usize, Rise, f64)> {
    let mut blamed: BTreeMap<usize, (Rise, f64)> = BTreeMap::new();
    let mut subtrees = BTreeMap::<Node, Subtree>::new();
    for (number, member) in members.iter().enumerate().filter(|(_, member)| member.rise.is_none()) {
        let subtree = subtrees.entry(member.source.call.stack.node).or_default();
        subtree.members.push(number);
        subtree.branches.push(sums(members, &[number]));
    }
    // A node's callers have lower numbers, so it comes after all that it calls.
    while let Some((node, mut subtree)) = subtrees.pop_last() {
        if subtree.branches.len() > 1 {
            let mut both = [0, 1].map(|kind| Curve::sum(subtree.branches.iter().map(|sums| &sums[kind])));
            let with_restless =
                || (!both[1].steps().is_empty()).then(|| rule.judge(&Curve::sum(&both), least))?;
            if let Some(rise) = with_restless().or_else(|| calm_rise(&both, rule, least)) {
                blamed.extend(culprits(members, &subtree.members, rise, rule, least));
                subtree.members.retain(|number| !blamed.contains_key(number));
                both = sums(members, &subtree.members);
            }
            subtree.branches = vec![both];
        }
        // No other subtree can join it at a caller whose number is above all of theirs.
        let Some((&highest, _)) = subtrees.last_key_value() else { break };
        let mut callers = std::iter::successors(Some(node), |&node| Some(stacks.split(node)?.0));
        if let Some(caller) = callers.find(|&caller| caller <= highest) {
            let above = subtrees.entry(caller).or_default();
            if above.members.len() < subtree.members.len() {
                std::mem::swap(above, &mut subtree);
            }
            above.members.append(&mut subtree.members);
            above.branches.append(&mut subtree.branches);
        }
    }
    add_relatives(members, stacks, &mut blamed);
    blamed.into_iter().map(|(number, (rise, part))| (members[number].index, rise, part)).collect()
}

fn sums(members: &[Member], numbers: &[usize]) -> [Curve; 2] {
    let curves = || numbers.iter().map(|&number| &members[number].curve);
    if let [number] = numbers {
        let mut both = [Curve::default(), Curve::default()];
        both[usize::from(is_restless(&members[*number].curve))] = members[*number].curve.clone();
        return both;
    }
    [false, true].map(|restless| Curve::sum(curves().filter(|curve| is_restless(curve) == restless)))
}

fn is_restless(curve: &Curve) -> bool {
    curve.falls() >= RESTLESS_FALLS
}

/// The calm stacks' rise, unless they only took over what the restless ones gave up.
fn calm_rise([calm, restless]: &[Curve; 2], rule: &Rule, least: u64) -> Option<Rise> {
    rule.judge(calm, least).filter(|rise| {
        let middle = rise.start.midpoint(rise.top);
        let given_up =
            restless.least(rise.under_way, middle).saturating_sub(restless.least(middle, rise.top));
        given_up <= rise.gain / 8
    })
}

/// What a curve added from a moment to the top, and kept.
fn gain(curve: &Curve, from: u64, rise: &Rise) -> u64 {
    let late = if is_restless(curve) { rise.top - (rise.top - rise.under_way) / 4 } else { rise.top };
    curve.least(late, rise.top).saturating_sub(curve.least(from, rise.top))
}

fn culprits(
    members: &[Member],
    numbers: &[usize],
    rise: Rise,
    rule: &Rule,
    least: u64,
) -> Vec<(usize, (Rise, f64))> {
    let curve = |number: usize| &members[number].curve;
    let gained = |number: usize| gain(curve(number), rise.under_way, &rise);
    let mut culprits: Vec<usize> = numbers.iter().copied().filter(|&number| gained(number) != 0).collect();
    // A stack that rose once may be first-use state, so it is spared if the others explain the rise.
    let (often, once): (Vec<usize>, Vec<usize>) =
        culprits.iter().partition(|&&number| curve(number).new_highs(rise.start, rise.top) > 1);
    let grows =
        |numbers: &[usize]| rule.judge(&Curve::sum(numbers.iter().map(|&number| curve(number))), least / 2);
    let small = once.into_iter().filter(|&number| gained(number) < rise.gain / 8);
    let with_small: Vec<usize> = often.iter().copied().chain(small).collect();
    if let Some(fewer) = [often, with_small].into_iter().find(|fewer| grows(fewer).is_some()) {
        culprits = fewer;
    }
    let sum: f64 = culprits.iter().map(|&number| gained(number) as f64).sum();
    culprits.into_iter().map(|number| (number, (rise, gained(number) as f64 / sum))).collect()
}

/// The stacks of a thin leak that were left over, because their sum is too small or their blocks
/// came early. They allocate at the same place as the others, and blocks of the same size.
fn add_relatives(members: &[Member], stacks: &Stacks, blamed: &mut BTreeMap<usize, (Rise, f64)>) {
    let likeness = |member: &Member| -> Option<(PlaceId, u64)> {
        let peak = member.source.history.peak()?;
        Some((stacks.places(member.source.call.stack.node).next()?, peak.bytes / peak.objects.max(1)))
    };
    let mut families = HashMap::<_, (Vec<Node>, Rise)>::default();
    for (number, member) in members.iter().enumerate() {
        if let Some((rise, likeness)) = member
            .rise
            .or(blamed.get(&number).map(|(rise, _)| *rise))
            .and_then(|rise| Some((rise, likeness(member)?)))
        {
            let (nodes, all) = families.entry(likeness).or_insert((Vec::new(), rise));
            nodes.push(member.source.call.stack.node);
            (all.start, all.top) = (all.start.min(rise.start), all.top.max(rise.top));
        }
    }
    let families: HashMap<_, _> = families
        .into_iter()
        .filter(|(_, (nodes, _))| nodes.len() >= FAMILY)
        .filter_map(|(likeness, (nodes, rise))| {
            Some((likeness, (nodes.into_iter().reduce(|a, b| common_caller(stacks, a, b))?, rise)))
        })
        .collect();
    if families.is_empty() {
        return;
    }
    for (number, member) in members.iter().enumerate().filter(|(_, member)| member.rise.is_none()) {
        let Some(&(line, rise)) = likeness(member).and_then(|likeness| families.get(&likeness)) else {
            continue;
        };
        let gained = member.curve.at(rise.top).saturating_sub(member.curve.at(rise.start));
        let only_rose = member
            .curve
            .steps()
            .windows(2)
            .all(|pair| pair[1].time > rise.top || pair[1].value > pair[0].value);
        if gained != 0 && only_rose && common_caller(stacks, line, member.source.call.stack.node) == line {
            blamed.entry(number).or_insert((rise, gained as f64 / rise.gain.max(1) as f64));
        }
    }
}

fn common_caller(stacks: &Stacks, mut a: Node, mut b: Node) -> Node {
    while a != b {
        let deeper = if a > b { &mut a } else { &mut b };
        *deeper = stacks.split(*deeper).map_or(Node::ROOT, |(caller, _)| caller);
    }
    a
}
