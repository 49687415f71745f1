//! The quick ones of `scripts/real-programs`.

use std::process::Command;

use gpuleak_tests::{finish, release};

use crate::{Ran, Skipped};

pub const QUICK: [&str; 8] = ["bash", "git", "sqlite3", "jemalloc", "tcmalloc", "mimalloc", "node", "g++"];
const NOTHING_RAN: i32 = 77;

pub fn compare(name: &str) -> Ran {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/real-programs"));
    let ended = finish(script.arg(name).env("GPULEAK", release().join("gpuleak")));
    if ended.status.code() == Some(NOTHING_RAN) {
        return Err(Skipped(ended.stdout.trim().rsplit(": ").next().unwrap().into()));
    }
    assert!(ended.status.success(), "{}{}", ended.stdout, ended.stderr);
    Ok(())
}
