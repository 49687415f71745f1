//! The options that pick some of the traces.

use crate::read::jobs::{RankSet, Selection};

#[derive(clap::Args)]
#[group(id = "selection")]
pub struct Options {
    /// Read only the traces of this run, and of the other ranks of its job
    #[arg(long, value_name = "HEX", value_parser = run_id)]
    run: Option<u64>,
    /// Read only these ranks of a parallel job, such as 2 or 0-3,7
    #[arg(long, value_name = "LIST")]
    rank: Option<RankSet>,
    /// Leave out the ranks of other runs. The shim gives this, for GPULEAK_REPORT
    #[arg(long, hide = true, requires = "run")]
    own_ranks: bool,
}

impl Options {
    pub fn get(&self) -> Selection {
        Selection { run: self.run, own_ranks: self.own_ranks, ranks: self.rank.clone() }
    }
}

fn run_id(text: &str) -> Result<u64, String> {
    u64::from_str_radix(text, 16).map_err(|_| "a run's id has at most 16 hexadecimal digits".into())
}
