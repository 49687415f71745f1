//! Tells which leaked groups are one fault: those with one Python variable, or else with one line.

use foldhash::HashMap;

use crate::facts::image::{Identity, Variable};
use crate::facts::thresholds::{SMALL_OBJECTS_BYTES, Thresholds};
use crate::report::Line;
use crate::util::total::saturating_sum;

/// Beneath one line, a holder of less than one part in this many, or of under a MiB, holds only the trimmings of the
/// others' blocks, such as a library's index of them.
const MINOR_PART: u64 = 8;

/// What is known of one leaked group or object.
pub struct Clue<'a> {
    pub line: Option<Line<'a>>,
    pub is_growing: bool,
    /// It is host memory, and no frame of its stack is the user's.
    pub is_librarys: bool,
    pub variable: Option<&'a Variable>,
    pub weight: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum Fault<'a> {
    Line(Option<Line<'a>>, bool),
    Variable(Identity<'a>),
    /// The lines of libraries that grow too little to be a leak each.
    Trimmings,
}

/// The number of each one's fault. They are numbered as they appear.
pub fn faults(clues: &[Clue]) -> Vec<usize> {
    let identities: Vec<Option<Identity>> =
        clues.iter().map(|clue| clue.variable.filter(|_| clue.is_growing)?.identity()).collect();
    // By line, what each variable holds. One that lies within another variable counts as that.
    let known: foldhash::HashSet<&[_]> = identities.iter().flatten().map(Vec::as_slice).collect();
    let outermost = |index: usize| {
        let whole = identities[index].as_deref()?;
        (1..=whole.len()).map(|length| &whole[..length]).find(|start| known.contains(start))
    };
    let mut lines = HashMap::<_, Vec<(Option<&[_]>, u64)>>::default();
    for (index, clue) in clues.iter().enumerate().filter(|(_, clue)| clue.is_growing) {
        let (shares, variable) = (lines.entry(clue.line).or_default(), outermost(index));
        match shares.iter_mut().find(|(known, _)| *known == variable) {
            Some((_, weight)) => *weight = weight.saturating_add(clue.weight),
            None => shares.push((variable, clue.weight)),
        }
    }
    let variable_of = |index: usize| {
        let shares = lines.get(&clues[index].line).filter(|_| clues[index].is_growing)?;
        let &(main, most) =
            shares.iter().filter(|(variable, _)| variable.is_some()).max_by_key(|(_, weight)| *weight)?;
        let &(own, weight) = shares.iter().find(|(variable, _)| *variable == outermost(index))?;
        own.filter(|_| weight >= (most / MINOR_PART).max(SMALL_OBJECTS_BYTES)).or(main)
    };
    let is_trimming = |clue: &Clue| {
        let weights = || lines[&clue.line].iter().map(|(_, weight)| *weight);
        clue.is_growing && clue.is_librarys && saturating_sum(weights()) < Thresholds::BYTES
    };
    let mut numbers = HashMap::default();
    let number = |index: usize| {
        let fault = match variable_of(index) {
            Some(variable) => Fault::Variable(variable.to_vec()),
            None if is_trimming(&clues[index]) => Fault::Trimmings,
            None => Fault::Line(clues[index].line, clues[index].is_growing),
        };
        let next = numbers.len();
        *numbers.entry(fault).or_insert(next)
    };
    (0..clues.len()).map(number).collect()
}
