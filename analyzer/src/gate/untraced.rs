//! The processes of which there is no trace.

use gpuleak_format::Obstacle;
use wildmatch::WildMatch;

use super::Filter;
use crate::report::{Report, Untraced};

/// A sentence for each program and cause, however often it was started.
pub fn doubts(report: &Report, filter: &Filter) -> Vec<String> {
    let mut alike: Vec<(&Untraced, usize)> = Vec::new();
    for each in report.untraced.iter().filter(|each| counts(each, filter)) {
        match alike.iter_mut().find(|(first, _)| first.path == each.path && first.obstacle == each.obstacle) {
            Some((_, more)) => *more += 1,
            None => alike.push((each, 0)),
        }
    }
    let sentence = |(first, more): (&Untraced, usize)| {
        let which = match (first.pid, more) {
            (None, 0) => String::new(),
            (None, _) => format!(" ({} times)", more + 1),
            (Some(pid), 0) => format!(" (pid {pid})"),
            (Some(pid), _) => format!(" (pid {pid} and {more} more)"),
        };
        format!("{}{which} was not traced: {}.", first.path, cause(first.obstacle))
    };
    alike.into_iter().map(sentence).collect()
}

/// Its arguments are not known. So a pattern with some may select it, and can't ignore it.
fn counts(untraced: &Untraced, filter: &Filter) -> bool {
    let matches = |pattern: &str| {
        [untraced.name(), &untraced.path].iter().any(|text| WildMatch::new(pattern).matches(text))
    };
    let may_match =
        |pattern: &String| matches(pattern.trim()) || pattern.split_whitespace().next().is_some_and(matches);
    (filter.only.is_empty() || filter.only.iter().any(may_match))
        && !filter.ignore.iter().any(|pattern| matches(pattern.trim()))
}

fn cause(obstacle: Option<Obstacle>) -> &'static str {
    match obstacle {
        Some(Obstacle::Static) => "it is statically linked",
        Some(Obstacle::Privileged) => "it changes its user or privileges, so the loader ignores LD_PRELOAD",
        Some(Obstacle::Foreign) => "it is built for another processor or C library",
        Some(Obstacle::Environment) => {
            "its environment lacks this run's LD_PRELOAD, GPULEAK_OUT or GPULEAK_RUN"
        }
        Some(Obstacle::Folder) => "it can't write to the trace folder",
        Some(Obstacle::Library) => "it can't read libgpuleak.so",
        Some(Obstacle::Limit) => "it has a limit on memory or file size, which may be too low",
        Some(Obstacle::Sandbox) => "it has a seccomp filter, which may forbid recording",
        Some(Obstacle::Unexamined) | None => "the cause is unknown",
    }
}
