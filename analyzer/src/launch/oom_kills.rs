//! Tells the kernel's out-of-memory killer from any other `SIGKILL`, by the count that the cgroup keeps.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use gpuleak_format::{Header, OomKill, UNKNOWN};
use procfs_core::ProcessCGroups;

use crate::util::proc;

const INTERVAL: Duration = Duration::from_millis(250);
/// Giving back a large process's memory takes a while, but a kill that came earlier than this was another's.
const LONGEST_DEATH: u64 = 60_000_000_000;
/// Version 1 has a number like this for no limit.
const NO_LIMIT: u64 = 1 << 62;

/// Where one version of cgroups keeps these figures.
struct Layout {
    root: &'static str,
    events: &'static str,
    limit: &'static str,
}

const VERSION_1: Layout =
    Layout { root: "/sys/fs/cgroup/memory", events: "memory.oom_control", limit: "memory.limit_in_bytes" };
const VERSION_2: Layout = Layout { root: "/sys/fs/cgroup", events: "memory.events", limit: "memory.max" };

pub struct OomKills {
    layout: Layout,
    folder: PathBuf,
    count: u64,
    last_look: Instant,
    /// For each kill since the start, when it was first seen, in nanoseconds since 1970.
    times: Vec<u64>,
}

impl OomKills {
    /// For this process's cgroup, which a child starts in.
    pub fn watch() -> Option<OomKills> {
        let ProcessCGroups(groups) = proc::read("self/cgroup").ok()?;
        let has_memory = |names: &[String]| names.iter().any(|name| name == "memory");
        let (layout, group) = match groups.iter().find(|group| has_memory(&group.controllers)) {
            Some(group) => (VERSION_1, group),
            None => (VERSION_2, groups.iter().find(|group| group.hierarchy == 0)?),
        };
        // A container may have only its own part of the tree mounted, and a parent may do the counting.
        let own = Path::new(layout.root).join(group.pathname.trim_start_matches('/'));
        let counted = |folder: &Path| Some((folder.to_owned(), count(&folder.join(layout.events))?));
        let (folder, count) = layout.upwards(&own).find_map(counted)?;
        Some(OomKills { layout, folder, count, last_look: Instant::now(), times: Vec::new() })
    }

    pub fn look_if_due(&mut self) {
        if self.last_look.elapsed() >= INTERVAL {
            self.look();
        }
    }

    pub fn look(&mut self) {
        const MOST_AT_ONCE: u64 = 4096;
        let count = count(&self.folder.join(self.layout.events)).unwrap_or(self.count);
        self.times.extend((self.count..count).take(MOST_AT_ONCE as usize).map(|_| now()));
        (self.count, self.last_look) = (count, Instant::now());
    }

    /// Which of the images that died without a word were the killer's: one for each kill. The first choice
    /// is the main program, if `SIGKILL` has just ended it, and then the one that was last seen at work.
    pub fn victims<T>(&self, mut silent: Vec<(Header, T)>, main: u32) -> Vec<(Header, T)> {
        let last_seen = |header: &Header| header.started.saturating_add(header.checkpoint_time);
        let mut victims = Vec::new();
        for &time in self.times.iter().rev() {
            let is_recent = now().saturating_sub(time) <= LONGEST_DEATH;
            let fits = |header: &Header| last_seen(header) <= time && (header.pid != main || is_recent);
            let suspects = silent.iter().enumerate().filter(|(_, (header, _))| fits(header));
            let chosen = suspects.max_by_key(|(_, (header, _))| (header.pid == main, last_seen(header)));
            victims.extend(chosen.map(|(index, _)| index).map(|index| silent.swap_remove(index)));
        }
        victims
    }

    pub fn record(&self) -> OomKill {
        let limit =
            |folder: &Path| fs::read_to_string(folder.join(self.layout.limit)).ok()?.trim().parse().ok();
        let lowest: Option<u64> = self.layout.upwards(&self.folder).filter_map(limit).min();
        OomKill { limit: lowest.filter(|&bytes| bytes < NO_LIMIT).unwrap_or(UNKNOWN) }
    }
}

impl Layout {
    fn upwards<'a>(&self, folder: &'a Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        let root = self.root;
        folder.ancestors().take_while(move |folder| folder.starts_with(root))
    }
}

fn count(events: &Path) -> Option<u64> {
    fs::read_to_string(events).ok()?.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_nanos() as u64)
}
