//! How a finding is shared among the callers of its line.

use std::cmp::Reverse;

use super::text::merge_by;
use crate::report::{Amount, Finding, Group, Line, Location, Report};
use crate::symbolize::stacks::Frame;

pub struct Caller<'r> {
    /// Innermost first, from the line's own caller on. It is empty where nothing of the user's called the line.
    pub frames: Vec<Frame<'r>>,
    pub amount: Amount,
}

/// The largest first. They are told apart at the first frame at which any of them differ or, if
/// `whole`, by all their frames.
pub fn callers<'r>(report: &'r Report, finding: &'r Finding, whole: bool) -> Vec<Caller<'r>> {
    let members = finding.made_at.iter().zip(report.members(finding).map(|(_, group)| group));
    let stacks = merge_by(members, |(location, _)| **location);
    let skipped = usize::from(!has_several_lines(report, finding));
    let paths = || stacks.iter().map(|same| same[0].0.path(&report.stacks).skip(skipped));
    let depth = if whole { usize::MAX } else { shared_frames(paths().collect()) + 1 };
    let paths = paths().map(|path| path.take(depth).collect::<Vec<_>>()).zip(&stacks);
    let caller = |mut same: Vec<(Vec<Frame<'r>>, &Vec<(_, &Group)>)>| Caller {
        amount: finding.amount_of(same.iter().flat_map(|(_, members)| *members).map(|(_, group)| *group)),
        frames: same.swap_remove(0).0,
    };
    let alike = merge_by(paths, |(path, _)| path.iter().map(Line::of).collect::<Vec<_>>());
    let mut callers: Vec<Caller> = alike.into_iter().map(caller).collect();
    callers.sort_by_key(|caller| Reverse(caller.amount.magnitude()));
    callers
}

/// Whether one variable keeps what several lines allocate. Then those are listed in place of callers.
pub fn has_several_lines(report: &Report, finding: &Finding) -> bool {
    let line = |location: &Location| location.frame(&report.stacks).map(|frame| Line::of(&frame));
    finding.made_at.iter().any(|location| line(location) != line(&finding.location))
}

/// How many frames all of the paths begin with.
fn shared_frames<'r>(mut paths: Vec<impl Iterator<Item = Frame<'r>>>) -> usize {
    let agree = |_: &usize| {
        let mut lines = paths.iter_mut().map(|path| path.next().map(|frame| Line::of(&frame)));
        lines.next().flatten().is_some_and(|first| lines.all(|line| line == Some(first)))
    };
    (0..).take_while(agree).count()
}
