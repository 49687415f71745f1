//! Tells which leaked groups are one fault: those with one Python variable, or else with one line.

use foldhash::HashMap;

use crate::facts::image::{Identity, Variable};
use crate::facts::thresholds::SMALL_OBJECTS_BYTES;
use crate::report::Line;
use crate::util::total::saturating_sum;

/// Beneath one line, a holder of less than one part in this many, or of under a MiB, holds only the trimmings of the
/// others' blocks, such as a library's index of them.
pub const MINOR_PART: u64 = 8;

/// What is known of one leaked group or object.
pub struct Clue<'a> {
    pub line: Option<Line<'a>>,
    pub is_growing: bool,
    /// It is host memory, and no frame of its stack is the user's.
    pub is_librarys: bool,
    /// It is the objects that one function of a library made.
    pub is_object: bool,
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
    let is_unheld_object = |clue: &&Clue| clue.is_growing && clue.is_object && clue.variable.is_none();
    let with_objects: foldhash::HashSet<_> =
        clues.iter().filter(is_unheld_object).map(|clue| clue.line).collect();
    let variable_of = |index: usize| {
        let shares = lines.get(&clues[index].line).filter(|_| clues[index].is_growing)?;
        let &(main, most) =
            shares.iter().filter(|(variable, _)| variable.is_some()).max_by_key(|(_, weight)| *weight)?;
        let &(own, weight) = shares.iter().find(|(variable, _)| *variable == outermost(index))?;
        let is_major = weight >= (most / MINOR_PART).max(SMALL_OBJECTS_BYTES);
        // No variable leads to the objects that a library keeps for itself, such as a plan for each shape.
        let is_apart = with_objects.contains(&clues[index].line) && most >= SMALL_OBJECTS_BYTES;
        if is_major && (own.is_some() || is_apart) { own } else { main }
    };
    let is_trimming = |clue: &Clue| {
        let weights = || lines[&clue.line].iter().map(|(_, weight)| *weight);
        clue.is_growing && clue.is_librarys && saturating_sum(weights()) < SMALL_OBJECTS_BYTES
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

#[cfg(test)]
mod tests {
    use gpuleak_format::StepKind;

    use super::*;
    use crate::facts::image::Link;

    fn clue(line: u32, weight: u64) -> Clue<'static> {
        let line = Some(Line::Source("serve.py", line));
        Clue { line, is_growing: true, is_librarys: false, is_object: false, variable: None, weight }
    }

    #[test]
    fn a_librarys_own_objects_are_apart_from_what_a_variable_keeps() {
        let (kind, name) = (StepKind::Local, Some("sessions".into()));
        let link = Link { kind, name, type_name: None, function: None, file: None, items: None };
        let sessions = Variable { links: vec![link], is_one_object: false, container: 0 };
        let kept = || Clue { variable: Some(&sessions), ..clue(1, 64 << 20) };
        let objects = || Clue { is_object: true, ..clue(1, 1 << 10) };
        assert_eq!(faults(&[kept(), clue(1, 200 << 20)]), [0, 0]);
        assert_eq!(faults(&[kept(), objects()]), [0, 0]);
        assert_eq!(faults(&[kept(), clue(1, 200 << 20), objects()]), [0, 1, 1]);
    }

    #[test]
    fn slight_lines_of_libraries_are_one_fault() {
        let librarys = |line, weight| Clue { is_librarys: true, ..clue(line, weight) };
        let clues = [librarys(1, 2 << 20), librarys(2, 100), librarys(3, 100), clue(4, 100)];
        assert_eq!(faults(&clues), [0, 1, 1, 2]);
    }
}
