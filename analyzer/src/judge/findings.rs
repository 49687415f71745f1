//! Merges leaked groups into findings: one for each of the [`faults`], and verdict.
//!
//! The line's callers, the process, and what libraries do beneath the line make no difference.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use gpuleak_format::Memory;

use super::faults::{Clue, MINOR_PART, faults};
use super::objects::LeakedObjects;
use crate::report::{Amount, Finding, Group, Line, Location, Process, Variable, Verdict, are_headers};
use crate::symbolize::stacks::{Party, Stacks};
use crate::util::total::Total;

/// Host blocks that are this many times smaller than a finding's main ones only go with those.
const HEADER_RATIO: u64 = 32;

/// What a finding's objects are counted in. Arrays and their host headers are two parts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Object(Arc<str>),
    Blocks { memory: Memory, api: Option<Arc<str>>, pool: Option<Arc<str>>, headers: bool },
}

/// One group, or the groups of the library objects that one stack made.
struct Piece {
    part: Part,
    location: Location,
    verdict: Verdict,
    amount: Amount,
    objects: u64,
    process: usize,
    groups: Vec<usize>,
}

/// `objects` has the leaked objects of each process. Sets each leaked group's `finding`.
pub fn findings(processes: &mut [Process], objects: &[Vec<LeakedObjects>], stacks: &Stacks) -> Vec<Finding> {
    let all = processes.iter().zip(objects).enumerate();
    let all: Vec<Piece> =
        all.flat_map(|(index, (process, objects))| pieces(index, &process.groups, objects)).collect();
    let clue = |piece: &Piece| {
        let process = &processes[piece.process];
        let frame = piece.location.frame(stacks);
        Clue {
            line: frame.as_ref().map(Line::of),
            is_librarys: matches!(piece.part, Part::Blocks { memory: Memory::Host, .. })
                && frame.is_some_and(|frame| frame.place.party == Party::Library),
            is_growing: piece.verdict == Verdict::Growing,
            is_object: matches!(piece.part, Part::Object(_)),
            variable: main_variable(process, &piece.groups),
            weight: piece.amount.bytes.saturating_add(piece.amount.cost),
        }
    };
    let numbers = faults(&all.iter().map(clue).collect::<Vec<_>>());
    let mut lines: Vec<Vec<Piece>> = Vec::new();
    for (piece, number) in all.into_iter().zip(numbers) {
        lines.resize_with(lines.len().max(number + 1), Vec::new);
        lines[number].push(piece);
    }
    let mut findings: Vec<Finding> =
        lines.into_iter().flat_map(by_verdict).filter_map(|pieces| finding(pieces, stacks)).collect();
    findings.sort_by_cached_key(|finding| {
        let overheads =
            finding.groups.iter().map(|&(process, group)| processes[process].groups[group].overhead);
        (
            Reverse(overheads.fold(finding.weight(), u64::saturating_add)),
            Reverse(finding.total.objects),
            finding.verdict,
        )
    });
    for (index, finding) in findings.iter().enumerate() {
        for &(process, group) in &finding.groups {
            processes[process].groups[group].finding = Some(index);
        }
    }
    findings
}

/// A stray pointer can lead to any few of an object's thousands of blocks, so a slight part's variable doesn't count.
fn main_variable<'p>(process: &'p Process, groups: &[usize]) -> Option<&'p Variable> {
    let groups = || groups.iter().map(|&group| &process.groups[group]);
    let least = groups().map(Group::weight).max()? / MINOR_PART;
    let named = groups().filter(|group| group.weight() >= least && process.variable(group).is_some());
    process.variable(named.max_by_key(|group| group.weight())?)
}

fn pieces(process: usize, all: &[Group], objects: &[LeakedObjects]) -> Vec<Piece> {
    let piece = |part, location, objects, groups: Vec<usize>| {
        let members = || groups.iter().map(|&group| &all[group]);
        let (verdict, amount) = (members().map(|group| group.verdict).min()?, Amount::of(members()));
        Some(Piece { part, location, verdict, amount, objects, process, groups })
    };
    let mut alone: Vec<bool> = all.iter().map(|group| group.verdict.is_leak()).collect();
    let mut pieces = Vec::new();
    for LeakedObjects { object, count, groups } in objects {
        pieces.extend(piece(Part::Object(object.function.clone()), object.location, *count, groups.clone()));
        groups.iter().for_each(|&group| alone[group] = false);
    }
    for (index, group) in all.iter().enumerate().filter(|(index, _)| alone[*index]) {
        let part = Part::Blocks {
            memory: group.memory,
            api: group.api.clone(),
            pool: group.pool.clone(),
            headers: false,
        };
        pieces.extend(piece(part, group.location, group.total.objects, vec![index]));
    }
    pieces
}

/// What a library allocates for a line is one structure, whichever of its blocks are `indirect`.
fn by_verdict(pieces: Vec<Piece>) -> [Vec<Piece>; 2] {
    let is_librarys =
        |piece: &Piece| matches!(piece.part, Part::Object(_)) || piece.location.is_through_others();
    let together = pieces.iter().any(is_librarys);
    let (rest, indirect) =
        pieces.into_iter().partition(|piece| together || piece.verdict != Verdict::Indirect);
    [rest, indirect]
}

/// Returns the size below which blocks are headers.
fn set_headers_apart(pieces: &mut [Piece]) -> u64 {
    let largest = pieces.iter().max_by_key(|piece| piece.amount.bytes);
    let largest = largest.filter(|piece| matches!(piece.part, Part::Blocks { memory: Memory::Host, .. }));
    let limit = largest.map_or(0, |piece| piece.amount.bytes / piece.objects.max(1) / HEADER_RATIO);
    for Piece { part, location, amount, objects, .. } in pieces {
        if let Part::Blocks { memory, headers, .. } = part {
            *headers =
                are_headers(*memory, *location, Total { bytes: amount.bytes, objects: *objects }, limit);
        }
    }
    limit
}

fn finding(mut pieces: Vec<Piece>, stacks: &Stacks) -> Option<Finding> {
    // A lost block's stack says more than that of a larger one that it points to.
    // And a line of the script says more than a library's worker thread that filled its array.
    let is_scripts = |piece: &Piece| {
        piece
            .location
            .frame(stacks)
            .is_some_and(|frame| frame.place.python && frame.place.party == Party::Other)
    };
    let rank = |piece: &Piece| (piece.verdict, !is_scripts(piece), Reverse(piece.amount.magnitude()));
    let shown = (0..pieces.len()).min_by_key(|&index| rank(&pieces[index]))?;
    pieces[..=shown].rotate_right(1);

    let header_limit = set_headers_apart(&mut pieces);

    let mut parts = BTreeMap::<&Part, (Amount, u64)>::new();
    for piece in &pieces {
        let (amount, objects) = parts.entry(&piece.part).or_default();
        (*amount, *objects) =
            ([*amount, piece.amount].into_iter().sum(), objects.saturating_add(piece.objects));
    }
    let amount: Amount = parts.values().map(|(amount, _)| *amount).sum();
    let (largest, (_, objects)) =
        parts.into_iter().max_by_key(|(_, (amount, objects))| (amount.magnitude(), *objects))?;
    let members = || pieces.iter().flat_map(|piece| piece.groups.iter().map(move |&group| (piece, group)));
    Some(Finding {
        verdict: pieces[0].verdict,
        object: if let Part::Object(function) = largest { Some(function.clone()) } else { None },
        total: Total { bytes: if amount.bytes == 0 { amount.viewed } else { amount.bytes }, objects },
        cost: amount.cost,
        header_limit,
        location: pieces[0].location,
        groups: members().map(|(piece, group)| (piece.process, group)).collect(),
        made_at: members().map(|(piece, _)| piece.location).collect(),
    })
}
