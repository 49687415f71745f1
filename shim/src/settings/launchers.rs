//! What the launchers of parallel jobs tell their ranks through the environment.

use super::variable;
use crate::store::map::Key;
use crate::sys::text::number;
use gpuleak_format::{Launcher, Rank};
use zerocopy::FromZeros;

/// Slurm numbers a batch script and an interactive shell from here up. Neither is a rank.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// The innermost launcher's. It has no family yet.
pub fn rank() -> Option<Rank> {
    torchrun()
        .or_else(|| {
            let job = ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"];
            read(Launcher::OpenMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", &job)
        })
        .or_else(|| read(Launcher::Pmi, "PMI_RANK", "PMI_SIZE", &["PMI_JOBID", "SLURM_JOB_ID"]))
        .or_else(slurm)
        .or_else(|| read(Launcher::Other, "RANK", "WORLD_SIZE", &["MASTER_PORT"]))
}

fn torchrun() -> Option<Rank> {
    variable("TORCHELASTIC_RUN_ID")?;
    Some(Rank {
        local_number: figure("LOCAL_RANK").unwrap_or(0),
        local_size: figure("LOCAL_WORLD_SIZE").unwrap_or(0),
        ..read(Launcher::Torchrun, "RANK", "WORLD_SIZE", &["TORCHELASTIC_RUN_ID", "MASTER_PORT"])?
    })
}

fn slurm() -> Option<Rank> {
    let step = figure("SLURM_STEP_ID").or_else(|| figure("SLURM_STEPID"))?;
    // What is typed into the shell of `srun --pty` runs once, however many tasks there are.
    if step >= FIRST_SPECIAL_STEP || variable("SLURM_PTY_PORT").is_some() {
        return None;
    }
    let of = |size| read(Launcher::Slurm, "SLURM_PROCID", size, &[]);
    let job = figure("SLURM_JOB_ID").unwrap_or(0).into();
    Some(Rank { step, job, ..of("SLURM_STEP_NUM_TASKS").or_else(|| of("SLURM_NTASKS"))? })
}

fn read(launcher: Launcher, rank: &str, size: &str, job: &[&str]) -> Option<Rank> {
    let (number, size) = (figure(rank)?, figure(size)?);
    let job = job.iter().fold(Key::EMPTY, |key, name| key.and_bytes(variable(name).unwrap_or_default()));
    let rank = Rank { launcher: launcher as u32, number, size, job: job.word(), ..Rank::new_zeroed() };
    (number < size).then_some(rank)
}

fn figure(name: &str) -> Option<u32> {
    number(variable(name)?, 10)?.try_into().ok()
}
