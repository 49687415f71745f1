//! Finds `libgpuleak.so`, under a path that `LD_PRELOAD` can hold.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

const NAME: &str = "libgpuleak.so";
/// The loader splits the variable at these, and has no way to quote them.
const SEPARATORS: &[u8] = b" :";

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("cannot tell where gpuleak is installed: {0}")]
    Executable(io::Error),
    #[error("{NAME} is neither in {} nor in ../lib; `cargo build --release` builds it", .0.display())]
    Missing(PathBuf),
    #[error("LD_PRELOAD can't hold the path {}, and no link to it could be made: {error}", library.display())]
    Link { library: PathBuf, error: io::Error },
}

pub fn preload_path() -> Result<PathBuf, LibraryError> {
    let executable = std::env::current_exe().map_err(LibraryError::Executable)?;
    let folder = executable.parent().unwrap_or(&executable);
    let candidates = [Some(folder.join(NAME)), folder.parent().map(|prefix| prefix.join("lib").join(NAME))];
    let library = candidates.into_iter().flatten().find(|path| path.is_file());
    let library = library.ok_or_else(|| LibraryError::Missing(folder.into()))?;
    if is_preloadable(&library) {
        return Ok(library);
    }
    link_to(&library).map_err(|error| LibraryError::Link { library, error })
}

/// `library` first, then what was there already.
pub fn preload_list(library: &Path, existing: &OsStr) -> OsString {
    let others = existing.as_bytes().split(|byte| SEPARATORS.contains(byte));
    // Two copies of the shim would each record every call.
    let others = others.filter(|entry| {
        !entry.is_empty() && Path::new(OsStr::from_bytes(entry)).file_name() != Some(NAME.as_ref())
    });
    let entries: Vec<&[u8]> = [library.as_os_str().as_bytes()].into_iter().chain(others).collect();
    OsString::from_vec(entries.join(&b':'))
}

/// The loader also expands names such as `$LIB`.
fn is_preloadable(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| SEPARATORS.contains(byte) || *byte == b'$')
}

/// The link stays, as a daemon that the program started may `exec` long after the run.
fn link_to(library: &Path) -> io::Result<PathBuf> {
    let temporary = Some(std::env::temp_dir()).filter(|path| path.is_absolute() && is_preloadable(path));
    // SAFETY: `geteuid` takes nothing and can't fail.
    let user = unsafe { libc::geteuid() };
    let key = crc32fast::hash(library.as_os_str().as_bytes());
    let folder = temporary.unwrap_or_else(|| "/tmp".into()).join(format!("gpuleak-{user}-{key:08x}"));
    let unless_there = |result: io::Result<()>| match result {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    };
    unless_there(DirBuilder::new().mode(0o700).create(&folder))?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not a private folder of this user", folder.display())));
    }
    let link = folder.join(NAME);
    unless_there(symlink(library, &link))?;
    if fs::read_link(&link)? != library {
        return Err(io::Error::other(format!("{} leads to another file", link.display())));
    }
    Ok(link)
}
