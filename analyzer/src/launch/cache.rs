//! The private folder from which the loader gets the library. What is put there stays, as a daemon
//! that the program started may `exec` long after the run.

use std::ffi::CString;
use std::fs::{self, DirBuilder, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use super::{folder, random_id};

pub const NAME: &str = "libgpuleak.so";
/// The loader splits `LD_PRELOAD` at these, and has no way to quote them.
pub const SEPARATORS: &[u8] = b" :";

#[derive(Clone, Copy, Hash)]
pub enum Content<'a> {
    Bytes(&'a [u8]),
    LinkTo(&'a Path),
}

/// Each folder that was tried, and why it would not do.
#[derive(Debug)]
pub struct Refusals(Vec<(PathBuf, io::Error)>);

impl fmt::Display for Refusals {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let each: Vec<_> =
            self.0.iter().map(|(path, error)| format!("{}: {error}", path.display())).collect();
        out.write_str(&each.join("; "))
    }
}

/// The loader also expands names such as `$LIB`.
pub fn is_preloadable(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| SEPARATORS.contains(byte) || *byte == b'$')
}

/// The user's cache comes first: nothing sweeps it, and a cluster's nodes often share it.
pub fn folders() -> Vec<PathBuf> {
    // `sudo` can keep another user's home, and a service account's need not exist.
    let home = variable("HOME").filter(|home| home.metadata().is_ok_and(|found| found.uid() == user()));
    let caches = [variable("XDG_CACHE_HOME"), home.map(|home| home.join(".cache"))];
    caches.into_iter().flatten().map(|cache| cache.join("gpuleak")).chain(temporary_folders()).collect()
}

pub fn temporary_folders() -> Vec<PathBuf> {
    let fixed = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    let chosen = variable("TMPDIR").filter(|chosen| !fixed.contains(chosen));
    let existing = chosen.into_iter().chain(fixed).filter(|shared| shared.is_dir());
    existing.map(|shared| shared.join(format!("gpuleak-{}", user()))).collect()
}

/// Puts the library in the first of `folders` that will do, and gives its path.
pub fn place(content: Content, executable: &Path, folders: Vec<PathBuf>) -> Result<PathBuf, Refusals> {
    // Each installation has its own entry, so that the link in it leads to that one.
    let mut key = DefaultHasher::new();
    (content, executable).hash(&mut key);
    let mut refusals = Vec::new();
    for folder in folders {
        match fill(&folder, &format!("{:016x}", key.finish()), content, executable) {
            Ok(library) => return Ok(library),
            Err(error) => refusals.push((folder, error)),
        }
    }
    Err(Refusals(refusals))
}

fn fill(folder: &Path, key: &str, content: Content, executable: &Path) -> io::Result<PathBuf> {
    if !is_preloadable(folder) {
        return Err(io::Error::other("LD_PRELOAD can't hold a path with a space, a colon or a $"));
    }
    make_private(folder)?;
    if matches!(content, Content::Bytes(_)) && forbids_programs(folder)? {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    let entry = folder.join(key);
    make_private(&entry)?;
    put(content, &entry.join(NAME))?;
    // `GPULEAK_REPORT=1` looks beside the library. Where links can't be made, it still has `PATH`.
    let _ = put(Content::LinkTo(executable), &entry.join("gpuleak"));
    Ok(entry.join(NAME))
}

/// Whoever can change this folder can run code in every traced program.
fn make_private(path: &Path) -> io::Result<()> {
    folder::refuse_planted_links(path)?;
    let nearest = path.ancestors().find_map(|each| each.metadata().ok());
    if nearest.is_some_and(|found| user() == 0 && found.uid() != 0 && found.mode() & libc::S_ISVTX == 0) {
        return Err(io::Error::other("it belongs to another user"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let found = path.symlink_metadata()?;
    if !found.is_dir() || found.uid() != user() || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not a private folder of this user"));
    }
    Ok(())
}

/// Leaves what is right alone, and replaces anything else in one step. So other starts see the
/// whole file or none, and a process that has the old one mapped keeps it.
fn put(content: Content, path: &Path) -> io::Result<()> {
    let is_right = match content {
        Content::Bytes(bytes) => {
            path.symlink_metadata().is_ok_and(|found| found.is_file())
                && fs::read(path).is_ok_and(|found| found == bytes)
        }
        Content::LinkTo(target) => fs::read_link(path).is_ok_and(|found| found == target),
    };
    if is_right {
        return Ok(());
    }
    let part = path.with_file_name(format!("{:016x}.part", random_id()?));
    let written = match content {
        Content::Bytes(bytes) => write_new(&part, bytes),
        Content::LinkTo(target) => symlink(target, &part),
    };
    written.and_then(|()| fs::rename(&part, path)).inspect_err(|_| drop(fs::remove_file(&part)))
}

fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // Writing past it would end this process by a signal.
    if bytes.len() as u64 > limit.rlim_cur {
        return Err(io::Error::other("`ulimit -f` allows no file of its size"));
    }
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o500).open(path)?;
    file.write_all(bytes)?;
    // A network file system tells of a full disk only now.
    file.sync_all()
}

/// The loader would only warn, and run the program untraced.
fn forbids_programs(folder: &Path) -> io::Result<bool> {
    let (path, mut mount) = (CString::new(folder.as_os_str().as_bytes())?, MaybeUninit::uninit());
    // SAFETY: the path is a C string, and on success `mount` has been filled.
    unsafe {
        match libc::statvfs(path.as_ptr(), mount.as_mut_ptr()) {
            0 => Ok(mount.assume_init().f_flag & libc::ST_NOEXEC != 0),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn user() -> u32 {
    // SAFETY: `geteuid` takes nothing and can't fail.
    unsafe { libc::geteuid() }
}
