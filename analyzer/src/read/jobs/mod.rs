//! Which traces make up one parallel job, by their headers alone.

mod launches;
mod selection;
mod set;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Header, Launcher};

use launches::Launch;
pub use selection::{Choice, Selection};
pub use set::RankSet;

pub struct Membership {
    /// The first process of each rank of each job, in its first image. Jobs are in the order in which they began.
    pub jobs: Vec<Vec<Header>>,
    by_family: HashMap<u64, usize>,
    /// Leads from a run to an earlier one that has ranks of the same job.
    joined: HashMap<u64, u64>,
}

impl Membership {
    pub fn of<'a>(headers: impl IntoIterator<Item = &'a Header>) -> Membership {
        let mut headers: Vec<&Header> = headers.into_iter().filter(|header| has_rank(header)).collect();
        headers.sort_by_key(|header| header.started);
        let mut launches = find_launches(&headers);
        launches.sort_by_key(|launch| launch[0].started);
        let mut membership =
            Membership { jobs: Vec::new(), by_family: HashMap::default(), joined: HashMap::default() };
        for launch in &launches {
            for header in launch {
                let (first, own) = (membership.run(launch[0]), membership.run(header));
                if own != first {
                    membership.joined.insert(own, first);
                }
            }
        }
        let starters = starters(&headers, &launches);
        let is_job = |launch: &&Launch| {
            // `srun -n 1 program` is just a program.
            let alone = launch[0].rank.size == 1 && launch[0].flags & Header::MAIN != 0;
            !alone && !launch.iter().any(|header| starters.contains(&header.rank.family))
        };
        for (index, launch) in launches.iter().filter(is_job).enumerate() {
            membership.by_family.extend(launch.iter().map(|header| (header.rank.family, index)));
            membership.jobs.push(launch.iter().map(|&&header| header).collect());
        }
        membership
    }

    pub fn job(&self, header: &Header) -> Option<usize> {
        self.by_family.get(&header.rank.family).copied().filter(|_| has_rank(header))
    }

    /// Ranks that an untraced launcher started began a run each. Here those have the id of the first.
    pub fn run(&self, header: &Header) -> u64 {
        self.whole_run(header.run)
    }

    pub fn whole_run(&self, run: u64) -> u64 {
        std::iter::successors(Some(run), |run| self.joined.get(run).copied()).last().unwrap_or(run)
    }
}

fn has_rank(header: &Header) -> bool {
    header.rank.launcher != 0 && header.rank.number < header.rank.size
}

/// `headers` are in order of time.
fn find_launches<'a>(headers: &[&'a Header]) -> Vec<Launch<'a>> {
    let mut families = HashSet::default();
    let mut alike = BTreeMap::<_, BTreeMap<u64, Vec<Launch>>>::new();
    for &header in headers {
        let rank = header.rank;
        if header.flags & Header::RANK_MAIN != 0 && families.insert(rank.family) {
            let runs = alike.entry((rank.launcher, rank.job, rank.step, rank.size)).or_default();
            runs.entry(header.run).or_default().push(vec![header]);
        }
    }
    // What one traced launcher started belongs together. Those parts are then joined across machines.
    let within_runs =
        |runs: BTreeMap<_, _>| runs.into_values().map(launches::join).filter(|found| is_launched(found));
    alike.into_values().flat_map(|runs| launches::join(within_runs(runs).flatten().collect())).collect()
}

/// A program that sets `RANK` for itself passes it to each command that it runs, and those are no ranks.
fn is_launched(found: &[Launch]) -> bool {
    let first = found[0][0];
    first.rank.launcher != Launcher::Other as u32
        || first.flags & Header::MAIN != 0
        || found.iter().all(|launch| launch.len() > 1)
}

/// The families that started another launcher's ranks, as the tasks of `srun torchrun` do.
fn starters(headers: &[&Header], launches: &[Launch]) -> HashSet<u64> {
    let place = |header: &Header, pid| (header.run, header.host, header.boot, header.pid_namespace, pid);
    let ranks: HashMap<_, _> =
        headers.iter().map(|header| (place(header, header.pid), header.rank)).collect();
    let parent = |header: &&Header| {
        let rank = ranks.get(&place(header, header.parent_pid))?;
        (rank.launcher != header.rank.launcher).then_some(rank.family)
    };
    launches.iter().flatten().filter_map(parent).collect()
}
