//! A process and its descendants, such as a server and its workers.

use foldhash::HashMap;
use procfs_core::process::Stat;

use crate::util::proc;

/// The process comes first.
pub fn with_descendants(pid: i32) -> Vec<i32> {
    let mut children = HashMap::<i32, Vec<i32>>::default();
    for stat in proc::ids("").filter_map(|pid| proc::read::<Stat>(format!("{pid}/stat")).ok()) {
        children.entry(stat.ppid).or_default().push(stat.pid);
    }
    let (mut found, mut next) = (vec![pid], 0);
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    found
}
