//! The run and the rank that a process belongs to, which it inherits or else begins.

use super::{launchers, variable};
use crate::store::map::Key;
use crate::sys::text::{Text, number};
use crate::sys::{file, procfs, task};
use gpuleak_format::{Header, RUN_VARIABLE, Rank, boot_of};
use zerocopy::{FromZeros, transmute};

type RankWords = [u64; size_of::<Rank>() / 8];

/// What tells this process from every other, on any machine. `exec` keeps it. Without `/proc`, the rest is 0.
pub struct Identity {
    pub pid: u32,
    pub start_ticks: u64,
    pub pid_namespace: u64,
    pub boot: u64,
}

impl Identity {
    pub fn own() -> Identity {
        Identity {
            pid: task::pid(),
            start_ticks: procfs::start_ticks().unwrap_or(0),
            pid_namespace: file::status(c"/proc/self/ns/pid").map_or(0, |status| status.st_ino),
            boot: procfs::read(c"/proc/sys/kernel/random/boot_id", &mut [0; 40]).map_or(0, boot_of),
        }
    }

    fn brief(&self) -> Brief {
        let rest = [self.start_ticks, self.pid_namespace, self.boot];
        Brief { pid: self.pid, rest: if rest.contains(&0) { 0 } else { Key::of(rest).word() } }
    }
}

/// An identity as it is passed on. A descendant on another machine, or in a container, can have the same pid.
#[derive(Clone, Copy)]
struct Brief {
    pid: u32,
    /// A hash, or 0 if it is unknown.
    rest: u64,
}

impl Brief {
    fn is(self, other: Brief) -> bool {
        self.pid == other.pid && (self.rest == other.rest || self.rest == 0 || other.rest == 0)
    }
}

pub struct Lineage {
    pub run: u64,
    main: Brief,
    /// With its first process.
    rank: Option<(Rank, Brief)>,
}

impl Lineage {
    pub fn find() -> Lineage {
        let own = Identity::own().brief();
        let fresh = Key::of([task::wall_time(), own.pid.into(), own.rest]).word().max(1);
        let mut lineage = Self::inherited().unwrap_or(Lineage { run: fresh, main: own, rank: None });
        // `gpuleak run` gives only the pid.
        if lineage.main.is(own) {
            lineage.main = own;
        }
        // A rank's child stays its own though it has lost the variables, and shows an outer launcher's.
        let is_new = |found: &Rank| {
            lineage
                .rank
                .is_none_or(|(old, _)| found.launcher <= old.launcher && *found != Rank { family: 0, ..old })
        };
        if let Some(found) = launchers::rank().filter(is_new) {
            lineage.rank = Some((Rank { family: fresh, ..found }, own));
        }
        lineage
    }

    fn inherited() -> Option<Lineage> {
        let mut parts = variable(RUN_VARIABLE)?.split(|&byte| byte == b':');
        let mut next = |radix| number(parts.next()?, radix);
        let (run, main) = (next(16)?, Brief { pid: next(10)? as u32, rest: next(16).unwrap_or(0) });
        let mut rank = || {
            let (first, mut words) = (Brief { pid: next(10)? as u32, rest: next(16)? }, RankWords::default());
            words.iter_mut().try_for_each(|word| next(16).map(|value| *word = value))?;
            Some((transmute!(words), first))
        };
        Some(Lineage { run, main, rank: rank() })
    }

    /// The entry of the environment that hands it on.
    pub fn write<const N: usize>(&self, entry: &mut Text<N>) {
        entry.format(format_args!("{RUN_VARIABLE}={:016x}:{}:{:x}", self.run, self.main.pid, self.main.rest));
        if let Some((rank, first)) = self.rank {
            entry.format(format_args!(":{}:{:x}", first.pid, first.rest));
            let words: RankWords = transmute!(rank);
            words.iter().for_each(|word| _ = entry.format(format_args!(":{word:x}")));
        }
    }

    pub fn rank(&self) -> Option<Rank> {
        self.rank.map(|(rank, _)| rank)
    }

    /// A header with what is known of who `process` is.
    pub fn header(&self, process: &Identity) -> Header {
        let flag = |first: Brief, flag| if first.is(process.brief()) { flag } else { 0 };
        Header {
            flags: flag(self.main, Header::MAIN)
                | self.rank.map_or(0, |(_, first)| flag(first, Header::RANK_MAIN)),
            run: self.run,
            rank: self.rank().unwrap_or(Rank::new_zeroed()),
            pid: process.pid,
            start_ticks: process.start_ticks,
            pid_namespace: process.pid_namespace,
            boot: process.boot,
            ..Header::new_zeroed()
        }
    }
}
