//! Finds `libgpuleak.so`, under a path that `LD_PRELOAD` can hold.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::cache::{self, Content, NAME, Refusals, SEPARATORS, is_preloadable};

static CARRIED: OnceLock<&[u8]> = OnceLock::new();

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("cannot tell where gpuleak is installed: {0}")]
    Executable(io::Error),
    #[error(
        "{NAME} is neither in {} nor in ../lib, and only a release build of gpuleak carries its own",
        .0.display()
    )]
    Missing(PathBuf),
    #[error("LD_PRELOAD can't hold the path {}, and no link to it could be made: {refusals}", library.display())]
    Link { library: PathBuf, refusals: Refusals },
    #[error("cannot unpack {NAME}: {0}. Set XDG_CACHE_HOME to a folder that can hold programs")]
    Unpack(Refusals),
}

/// Names the library that the executable has inside it. An empty one is none.
pub fn carry(library: &'static [u8]) {
    if !library.is_empty() {
        CARRIED.get_or_init(|| library);
    }
}

/// A library that is installed with the executable goes before the one that it carries.
pub fn preload_path() -> Result<PathBuf, LibraryError> {
    let executable = std::env::current_exe().map_err(LibraryError::Executable)?;
    match installed_with(&executable) {
        Some(library) if is_preloadable(&library) => Ok(library),
        Some(library) => cache::place(Content::LinkTo(&library), &executable, cache::temporary_folders())
            .map_err(|refusals| LibraryError::Link { library, refusals }),
        None => {
            let carried =
                CARRIED.get().ok_or_else(|| LibraryError::Missing(executable.with_file_name("")))?;
            cache::place(Content::Bytes(carried), &executable, cache::folders()).map_err(LibraryError::Unpack)
        }
    }
}

/// A warning, if the library in use was built from other sources than the one that is carried.
pub fn stale_library() -> Option<String> {
    let carried = stamp(CARRIED.get()?)?;
    let library = installed_with(&std::env::current_exe().ok()?)?;
    (stamp(&std::fs::read(&library).ok()?) != Some(carried)).then(|| {
        format!(
            "{} is from another version than this gpuleak; rebuild it, or remove it to use the built-in one",
            library.display()
        )
    })
}

fn installed_with(executable: &Path) -> Option<PathBuf> {
    let folder = executable.parent()?;
    let candidates = [Some(folder.join(NAME)), folder.parent().map(|prefix| prefix.join("lib").join(NAME))];
    candidates.into_iter().flatten().find(|path| path.is_file())
}

/// The hash of its sources that the shim's build leaves in it. Two builds of them differ in other bytes.
fn stamp(library: &[u8]) -> Option<&[u8]> {
    const PREFIX: &[u8] = b"gpuleak-sources:";
    library[memchr::memmem::find(library, PREFIX)? + PREFIX.len()..].get(..16)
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
