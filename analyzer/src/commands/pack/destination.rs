//! The file that a pack goes to. It is private, appears whole, and takes the place of no trace.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::PackError;
use crate::read::{Input, is_pack, is_trace};

pub struct Destination(PathBuf);

/// Is removed unless it is published.
pub struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Destination {
    pub fn check(path: &Path, inputs: &[Input]) -> Result<Destination, PackError> {
        let Ok(existing) = path.metadata() else { return Ok(Destination(path.into())) };
        // A link stays, and what it leads to is replaced.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let input = inputs.iter().find(|input| input.path.canonicalize().is_ok_and(|input| input == target));
        let occupant = match input {
            _ if existing.is_dir() => "a folder",
            _ if !existing.is_file() => "no regular file",
            _ if is_trace(path) => "a trace",
            // All that a pack holds goes into the new one, unless a run is picked from it.
            Some(input) if input.only.is_some() || !is_pack(path) => "one of the files to pack",
            _ => return Ok(Destination(target)),
        };
        Err(PackError::Occupied { path: path.into(), occupant })
    }

    pub fn draft(self) -> io::Result<Draft> {
        // Ranks on several hosts may pack into one folder, so a pid would not do.
        let path =
            self.0.with_file_name(format!(".gpuleak-pack.{:016x}.part", RandomState::new().hash_one(())));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        Ok(Draft { file, path, target: self.0 })
    }
}

impl Draft {
    pub fn publish(self) -> io::Result<()> {
        // The traces are often deleted next.
        self.file.sync_all()?;
        fs::rename(&self.path, &self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // It is gone already if it was published.
        let _ = fs::remove_file(&self.path);
    }
}
