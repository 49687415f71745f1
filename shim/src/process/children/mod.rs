//! The programs that a process starts: they are followed where that is wanted, and noted where they may
//! go untraced.

mod child_environment;
mod launches;
mod program;

pub use launches::{Noted, before_fork, note_untraced_fork};
pub use program::Target;

use crate::store::exec_buffer::ExecBuffer;
use crate::sys::text::file_name;
use crate::sys::{file, sandbox, task};
use crate::{loader, settings};
use child_environment::Standing;
use gpuleak_format::Obstacle;
use program::{Examined, Path};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum How {
    Exec,
    Spawn,
    /// By `system` or `popen`, which don't tell the pid.
    Shell,
}

pub struct Prepared {
    /// To pass in place of the given one. It lies in the buffer.
    pub environment: Option<usize>,
    pub noted: Option<Noted>,
}

/// Takes the memory that a child may be unable to get, once it has lowered its limits.
pub fn set_up() {
    ExecBuffer::default().take::<u8>(1);
    child_environment::remember();
}

/// `recording` gives the image in whose trace the program is noted.
///
/// # Safety
/// `given` is what the program passes to `exec` as the environment.
#[inline(never)]
pub unsafe fn prepare(
    target: Target,
    given: usize,
    how: How,
    buffer: &mut ExecBuffer,
    recording: fn() -> Option<&'static crate::record::Image>,
) -> Prepared {
    let mut path = Path::new();
    let in_file = match program::examine(target, &mut path) {
        // A spawned child may change its folder first.
        Examined::Missing if how == How::Exec => return Prepared { environment: None, noted: None },
        Examined::Missing => Some(Obstacle::Unexamined),
        Examined::Found(obstacle) => obstacle,
    };
    // With any of these, the loader or the shim would only complain on the child's stderr.
    let certain = in_file.filter(|&obstacle| obstacle == Obstacle::Foreign).or_else(lack_of_access);
    // The Python module runs the analyzer from inside a traced process.
    let is_analyzer = file_name(path.bytes()) == b"gpuleak";
    // SAFETY: the caller vouches for the list, and the other is made from it.
    let (environment, standing) = unsafe {
        let environment = child_environment::amend(given, certain.is_none() && !is_analyzer, buffer);
        (environment, child_environment::standing(environment.unwrap_or(given)))
    };
    let obstacle = match standing {
        _ if is_analyzer => None,
        Standing::OtherRun => None,
        Standing::Outside => certain.or(in_file).or(Some(Obstacle::Environment)),
        // Without a pid, no trace could show that a doubt was idle.
        Standing::InRun if how == How::Shell => certain,
        Standing::InRun => certain.or(in_file).or_else(restriction),
    };
    let pid = if how == How::Exec { task::pid() } else { 0 };
    Prepared {
        environment,
        noted: obstacle.and_then(|obstacle| launches::note(obstacle, pid, path.bytes(), recording)),
    }
}

fn lack_of_access() -> Option<Obstacle> {
    if file::is_denied(settings::get()?.folder_path(), libc::W_OK | libc::X_OK) {
        return Some(Obstacle::Folder);
    }
    file::is_denied(loader::shim_path(), libc::R_OK).then_some(Obstacle::Library)
}

fn restriction() -> Option<Obstacle> {
    if task::has_changed_effective_id() {
        Some(Obstacle::Privileged)
    } else if [libc::RLIMIT_AS, libc::RLIMIT_DATA, libc::RLIMIT_FSIZE].into_iter().any(task::is_limited) {
        Some(Obstacle::Limit)
    } else {
        sandbox::is_in_force().then_some(Obstacle::Sandbox)
    }
}

/// Hands the seccomp filters on to the children that will have the shim.
pub fn pass_on_filters() -> Option<()> {
    child_environment::preloads_shim(settings::entries()).then(settings::inherited_filters::pass_on)?
}
