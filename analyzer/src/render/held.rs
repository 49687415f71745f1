//! The lines that hold most of the memory that is no leak.
//!
//! Such stacks have only their functions' names until they are chosen to be shown. So they are
//! summed by address first, and by line once the largest have theirs.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::text::merge_by;
use crate::gate::Outcome;
use crate::report::{Amount, Ended, Group, Line, Location, Process, Report, Verdict, is_standard};
use crate::symbolize::stacks::{Node, Party, PlaceId, Stacks};

/// So many of the largest addresses get their lines.
const ADDRESSES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
    /// What processes that were killed had outstanding.
    Killed,
    /// Likewise, for any process that had no check for lost blocks.
    Unchecked,
    /// The `reachable` and `unknown` memory of those that were not killed.
    Others,
    Reachable,
}

type Member<'r> = (&'r Process, &'r Group);

pub struct Holding<'r> {
    /// Of the largest member. It begins at the user's line.
    pub location: Location,
    pub amount: Amount,
    /// The largest is first.
    pub members: Vec<Member<'r>>,
}

impl List {
    /// No group is in two of a report's lists. An inconclusive one has whole `unknown` stacks instead.
    pub fn of(outcome: Outcome) -> &'static [List] {
        match outcome {
            Outcome::Clean => &[List::Others, List::Killed],
            Outcome::Inconclusive => &[List::Reachable],
            Outcome::Leaks => &[List::Unchecked],
        }
    }

    fn has(self, process: &Process, group: &Group) -> bool {
        let reachable = group.verdict == Verdict::Reachable;
        let unknown = group.verdict == Verdict::Unknown && !process.was_replaced();
        let killed = matches!(process.ended, Ended::Unknown | Ended::Signal { number: libc::SIGKILL });
        match self {
            List::Killed => unknown && killed,
            List::Unchecked => unknown,
            List::Others => reachable || unknown && !killed,
            List::Reachable => reachable,
        }
    }

    /// The largest first.
    pub fn holdings(self, report: &Report) -> Vec<Holding<'_>> {
        holdings(report, report.groups().filter(|(process, group)| self.has(process, group)))
    }

    pub fn stacks(self, report: &Report) -> Vec<Node> {
        stacks(report, report.groups().filter(|(process, group)| self.has(process, group)))
    }
}

/// The lines that hold most of `members`, the largest first.
pub fn holdings<'r>(report: &'r Report, members: impl Iterator<Item = Member<'r>>) -> Vec<Holding<'r>> {
    let line = |each: &Holding| each.location.frame(&report.stacks).map(|frame| Line::of(&frame));
    let merge = |same: Vec<_>| {
        let mut same = same.into_iter();
        let mut sum: Holding = same.next()?;
        sum.members.extend(same.flat_map(|each| each.members));
        Some(Holding { amount: Amount::of(sum.members.iter().map(|(_, group)| *group)), ..sum })
    };
    largest_first(merge_by(by_address(report, members), line).into_iter().filter_map(merge).collect())
}

/// The stacks that need their lines before those holdings are shown. Python's have them already.
pub fn stacks<'r>(report: &'r Report, members: impl Iterator<Item = Member<'r>>) -> Vec<Node> {
    let is_native = |location: &Location| location.frame(&report.stacks).is_some_and(|at| !at.place.python);
    let locations = by_address(report, members).into_iter().map(|holding| holding.location);
    locations.filter(is_native).map(|location| location.stack.node).collect()
}

fn by_address<'r>(report: &'r Report, members: impl Iterator<Item = Member<'r>>) -> Vec<Holding<'r>> {
    let mut finder = Finder { stacks: &report.stacks, relevances: HashMap::default() };
    let placed = members.map(|member| (finder.users_place(member.1.location), member));
    let holding = |mut same: Vec<(Option<(Node, PlaceId)>, (_, _))>| {
        let size = |group: &Group| Reverse(Amount::of([group]).magnitude());
        let largest = (0..same.len()).min_by_key(|&index| size(same[index].1.1))?;
        same.swap(0, largest);
        let ((node, place), (_, group)) = (same[0].0?, same[0].1);
        let mut location = Location { hidden: 0, user: None, ..group.location };
        location.stack.node = node;
        location.user = report.stacks.frames_at(place).position(|frame| !is_standard(&frame));
        let members: Vec<_> = same.into_iter().map(|(_, member)| member).collect();
        Some(Holding { location, amount: Amount::of(members.iter().map(|(_, group)| *group)), members })
    };
    let by_place = merge_by(placed, |(at, _)| at.map(|(_, place)| place));
    let mut holdings = largest_first(by_place.into_iter().filter_map(holding).collect());
    holdings.truncate(ADDRESSES);
    holdings
}

fn largest_first(mut holdings: Vec<Holding>) -> Vec<Holding> {
    holdings.sort_by_key(|holding| Reverse(holding.amount.magnitude()));
    holdings
}

/// How much a place tells its reader, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relevance {
    Users,
    Script,
    Library,
    Standard,
}

struct Finder<'r> {
    stacks: &'r Stacks,
    relevances: HashMap<PlaceId, Relevance>,
}

impl Finder<'_> {
    /// The innermost of the stack's most telling places, and the stack from there on.
    fn users_place(&mut self, location: Location) -> Option<(Node, PlaceId)> {
        let (mut node, mut in_script) = (super::frames::caller(self.stacks, location), false);
        let mut best: Option<(Relevance, Node, PlaceId)> = None;
        while let Some((caller, place)) = self.stacks.split(node) {
            let (relevance, python) = (self.relevance(place), self.stacks.place(place).python);
            // Above a script's frames, native code only started the interpreter or passed a call on.
            if (python || !in_script) && best.is_none_or(|(best, ..)| relevance < best) {
                best = Some((relevance, node, place));
                if relevance == Relevance::Users {
                    break;
                }
            }
            (node, in_script) = (caller, in_script || python);
        }
        best.map(|(_, node, place)| (node, place))
    }

    fn relevance(&mut self, place: PlaceId) -> Relevance {
        *self.relevances.entry(place).or_insert_with(|| match self.stacks.frames_at(place).next_back() {
            Some(frame) if frame.place.python => {
                match frame.source.is_some_and(|path| !path.starts_with('<')) {
                    true if frame.place.party == Party::Other => Relevance::Users,
                    true => Relevance::Script,
                    false => Relevance::Library,
                }
            }
            Some(frame) if !is_standard(&frame) => match frame.place.party {
                Party::Other if frame.file.is_some() => Relevance::Users,
                _ => Relevance::Library,
            },
            _ => Relevance::Standard,
        })
    }
}
