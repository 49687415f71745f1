//! Runs a program under the shim.

mod append;
mod cache;
pub mod folder;
mod library;
mod oom_kills;
pub mod program;
mod resident;
mod signals;

use std::collections::{BTreeSet, HashSet};
use std::ffi::{CString, OsStr, OsString};
use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::mem::offset_of;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use gpuleak_format::{Disclosure, FOLLOW_VARIABLE, HOLDERS_VARIABLE, Header, RUN_VARIABLE, State, Tag};
use zerocopy::IntoBytes;

pub use library::{LibraryError, carry, preload_path, stale_library};
use oom_kills::OomKills;
use resident::Watch;
use signals::Signals;

use crate::live::outliving;
use crate::read::{Cause, Liveness, Unreadable, program_name, read_header, traces_in};
use crate::report::Ended;

const OUT_VARIABLE: &str = "GPULEAK_OUT";

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(transparent)]
    Library(#[from] LibraryError),
    #[error("cannot run {}: {error}", program_name(program))]
    Program { program: OsString, error: io::Error },
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
}

/// A program that has ended, and the traces of its run.
pub struct Run {
    pub id: u64,
    pub ended: Ended,
    pub folder: PathBuf,
    pub files: Vec<PathBuf>,
    /// Files that appeared during the run and have no header to say whose they are.
    pub unreadable: Vec<Unreadable>,
    /// Whether the folder holds other runs' traces too.
    pub shares_folder: bool,
}

/// The folder that `-o`, the environment or the default names.
pub fn trace_folder(option: Option<PathBuf>) -> PathBuf {
    let variable = std::env::var_os(OUT_VARIABLE).filter(|folder| !folder.is_empty());
    option.or(variable.map(PathBuf::from)).unwrap_or_else(|| "gpuleak-out".into())
}

/// Call this while the process has one thread: it changes the signal mask, and forks.
pub fn run(
    program: &OsStr,
    arguments: &[OsString],
    folder: PathBuf,
    disclosure: Disclosure,
) -> Result<Run, LaunchError> {
    // The C library would hand such a file to the shell, as a script.
    if let Some(obstacle) = program::find(program).ok().and_then(|path| program::other_processor(&path)) {
        let error = io::Error::other(format!("it {obstacle}"));
        return Err(LaunchError::Program { program: program.into(), error });
    }
    let library = preload_path()?;
    let absolute =
        std::path::absolute(&folder).map_err(|error| LaunchError::System("find the trace folder", error))?;
    // If this fails the program still runs, and the report says that nothing was traced.
    let created = folder::create(&absolute);
    let earlier: HashSet<PathBuf> = traces_in(&folder).unwrap_or_default().into_iter().collect();
    let id = random_id().map_err(|error| LaunchError::System("read /dev/urandom", error))?;

    let signals = Signals::take_over().map_err(|error| LaunchError::System("block signals", error))?;
    let preload = library::preload_list(&library, &std::env::var_os("LD_PRELOAD").unwrap_or_default());
    let on_by_default = [FOLLOW_VARIABLE, HOLDERS_VARIABLE]
        .map(|name| (name, std::env::var_os(name).filter(|value| !value.is_empty()).unwrap_or("1".into())));
    let prepare = move || {
        on_by_default.iter().try_for_each(|(name, value)| set_variable(name, Some(value.clone())))?;
        set_variable("LD_PRELOAD", Some(preload.clone()))?;
        set_variable(OUT_VARIABLE, Some(absolute.clone().into()))?;
        set_variable("GPULEAK_QUIET", Some("1".into()))?;
        set_variable("GPULEAK_REPORT", None)?;
        if disclosure != Disclosure::Hidden {
            set_variable(Disclosure::VARIABLE, Some(disclosure.value().into()))?;
        }
        set_variable(RUN_VARIABLE, Some(format!("{id:016x}:{}", std::process::id()).into()))?;
        signals.restore()
    };
    let mut command = Command::new(program);
    // SAFETY: the process has one thread, so the child may allocate and change its environment.
    unsafe { command.args(arguments).pre_exec(prepare) };
    let mut kills = OomKills::watch();
    let mut child =
        command.spawn().map_err(|error| LaunchError::Program { program: program.into(), error })?;
    let mut watch = Watch::new(child.id());
    let look = || {
        watch.look();
        kills.iter_mut().for_each(OomKills::look_if_due);
        watch.interval
    };
    let status =
        signals.wait(&mut child, look).map_err(|error| LaunchError::System("wait for the program", error))?;
    let ended = match status.signal() {
        Some(number) => Ended::Signal { number },
        None => Ended::Exit { status: status.code().unwrap_or(0) },
    };

    kills.iter_mut().for_each(OomKills::look);
    outliving::check(|| running_in(&folder, &earlier, id));

    let mut run = Run {
        id,
        ended,
        folder,
        files: Vec::new(),
        unreadable: Vec::new(),
        shares_folder: !earlier.is_empty(),
    };
    match created.and_then(|()| traces_in(&run.folder)) {
        Ok(files) => run.collect(files, &earlier, child.id(), &watch, kills),
        Err(error) => {
            run.unreadable.push(Unreadable { path: run.folder.clone(), cause: Cause::NoFolder(error) })
        }
    }
    Ok(run)
}

/// The pids of this run's processes that are alive.
fn running_in(folder: &Path, earlier: &HashSet<PathBuf>, run: u64) -> BTreeSet<i32> {
    let files = traces_in(folder).unwrap_or_default().into_iter().filter(|path| !earlier.contains(path));
    files
        .filter_map(|path| read_header(&path).ok())
        .filter(|header| header.run == run && header.state == State::Recording as u32)
        .filter(|header| Liveness::of(header) == Liveness::Alive)
        .map(|header| header.pid as i32)
        .collect()
}

impl Run {
    fn collect(
        &mut self,
        files: Vec<PathBuf>,
        earlier: &HashSet<PathBuf>,
        pid: u32,
        watch: &Watch,
        kills: Option<OomKills>,
    ) {
        let (mut main_images, mut silent) = (Vec::new(), Vec::new());
        for path in files {
            match read_header(&path) {
                Ok(header) if header.run == self.id => {
                    if header.flags & Header::MAIN != 0 && header.pid == pid {
                        main_images.push((header.started, path.clone()));
                    }
                    let is_killed =
                        header.pid != pid || self.ended == Ended::Signal { number: libc::SIGKILL };
                    if is_killed && ended_without_a_word(&header) {
                        silent.push((header, path.clone()));
                    }
                    self.files.push(path);
                }
                Err(cause) if !earlier.contains(&path) => self.unreadable.push(Unreadable { path, cause }),
                _ => self.shares_folder = true,
            }
        }
        if let Some(kills) = kills {
            for (header, path) in kills.victims(silent, pid) {
                // Without these the kill reads as any other.
                let _ = append::append(&path, Tag::OomKill, kills.record().as_bytes());
                let _ = (header.pid != pid).then(|| set_signal(&path, libc::SIGKILL));
            }
        }
        let Some((started, path)) = main_images.into_iter().max() else { return };
        // Without them the trace is still whole.
        let _ = watch.append_to(&path);
        if let Ended::Signal { number } = self.ended {
            // Without this the image's end reads as unknown, and the gate still doesn't pass.
            let _ = record_signal(&path, number, started);
        }
    }
}

fn ended_without_a_word(header: &Header) -> bool {
    header.state == State::Recording as u32
        && header.flags & Header::REPLACED == 0
        && Liveness::of(header) == Liveness::Dead
}

fn record_signal(path: &Path, number: i32, started: u64) -> io::Result<()> {
    if read_header(path).is_ok_and(|header| header.state == State::Signal as u32 && header.status == number) {
        return Ok(());
    }
    let file = OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
    // The totals held until now, which tells a program that had levelled off from one that still grew.
    let lived =
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| (now.as_nanos() as u64).saturating_sub(started));
    let latest = read_header(path).map_or(0, |header| header.checkpoint_time).max(lived);
    file.write_all_at(&latest.to_le_bytes(), offset_of!(Header, checkpoint_time) as u64)?;
    set_signal(path, number)
}

fn set_signal(path: &Path, number: i32) -> io::Result<()> {
    let file = OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
    file.write_all_at(&number.to_le_bytes(), offset_of!(Header, status) as u64)?;
    file.write_all_at(&(State::Signal as u32).to_le_bytes(), offset_of!(Header, state) as u64)
}

fn random_id() -> io::Result<u64> {
    let mut bytes = [0; 8];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes).max(1))
}

/// `Command::env` can't give the child its own pid, and `std::env` is locked across the fork.
fn set_variable(name: &str, value: Option<OsString>) -> io::Result<()> {
    let name = CString::new(OsStr::new(name).as_bytes())?;
    let value = value.map(|value| CString::new(value.into_vec())).transpose()?;
    // SAFETY: both are C strings that outlive the call, and the caller is the only thread.
    let result = unsafe {
        match &value {
            Some(value) => libc::setenv(name.as_ptr(), value.as_ptr(), 1),
            None => libc::unsetenv(name.as_ptr()),
        }
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
