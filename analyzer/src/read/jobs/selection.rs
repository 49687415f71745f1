//! A part of the traces at hand: one run, or some ranks.

use std::fmt;

use foldhash::HashSet;
use gpuleak_format::Header;

use super::{Membership, RankSet};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// With the other ranks of its jobs.
    pub run: Option<u64>,
    /// Without those, as for the report that a run prints itself.
    pub own_ranks: bool,
    /// With their launchers.
    pub ranks: Option<RankSet>,
}

/// Answers for any of the traces that it was made from.
#[derive(Debug)]
pub struct Choice {
    runs: HashSet<u64>,
    other_ranks: HashSet<u64>,
}

impl Selection {
    pub fn is_all(&self) -> bool {
        self.run.is_none() && self.ranks.is_none()
    }

    pub fn among<'a>(&self, headers: impl Iterator<Item = &'a Header> + Clone) -> Choice {
        let jobs = Membership::of(headers.clone());
        let in_run = |header: &&Header| {
            self.run.is_none_or(|run| {
                run == header.run || !self.own_ranks && jobs.whole_run(run) == jobs.run(header)
            })
        };
        let is_listed =
            |header: &Header| self.ranks.as_ref().is_none_or(|ranks| ranks.contains(header.rank.number));
        let mut choice = Choice { runs: HashSet::default(), other_ranks: HashSet::default() };
        for header in headers.filter(in_run) {
            match jobs.job(header) {
                None if self.ranks.is_some() => false,
                Some(_) if !is_listed(header) => choice.other_ranks.insert(header.rank.family),
                _ => choice.runs.insert(header.run),
            };
        }
        choice
    }
}

impl Choice {
    pub fn has(&self, header: &Header) -> bool {
        self.runs.contains(&header.run) && !self.other_ranks.contains(&header.rank.family)
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let parts =
            [self.ranks.as_ref().map(RankSet::named), self.run.map(|run| format!("the run {run:016x}"))];
        out.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" of "))
    }
}
