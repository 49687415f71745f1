//! Makes the folder for the traces.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

/// `folder` is absolute.
pub fn create(folder: &Path) -> io::Result<()> {
    refuse_planted_links(folder)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The shim has the same rule, which is the kernel's where `fs.protected_symlinks` is on.
pub fn refuse_planted_links(folder: &Path) -> io::Result<()> {
    const SHARED: u32 = libc::S_ISVTX | libc::S_IWOTH;
    // SAFETY: `geteuid` takes nothing and can't fail.
    let user = unsafe { libc::geteuid() };
    let is_planted = |path: &Path| {
        let (found, parent) = (path.symlink_metadata().ok()?, path.parent()?.metadata().ok()?);
        Some(
            found.is_symlink()
                && parent.mode() & SHARED == SHARED
                && ![0, user, parent.uid()].contains(&found.uid()),
        )
    };
    // Without its last slash, a link's name stands for the link.
    match folder.components().as_path().ancestors().find(|path| is_planted(path) == Some(true)) {
        Some(link) => {
            Err(io::Error::other(format!("{} is another user's link in a shared folder", link.display())))
        }
        None => Ok(()),
    }
}
