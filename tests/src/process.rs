//! Runs a command that a fault in the shim could hang.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Ended {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` to its end. Kills it with its children, and panics, if it hangs.
pub fn finish(command: &mut Command) -> Ended {
    finish_within(command, LIMIT)
}

/// [`finish`], for a command that takes minutes.
pub fn finish_within(command: &mut Command, limit: Duration) -> Ended {
    // Files, since a pipe would stay open for as long as any child of the command lives.
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
    let share = |file: &File| file.try_clone().expect("a second descriptor");
    command.stdin(Stdio::null()).stdout(share(&stdout)).stderr(share(&stderr)).process_group(0);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("can't start {command:?}: {error}"));
    let start = Instant::now();
    while child.try_wait().expect("the child's status").is_none() && start.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(5));
    }
    let hung = child.try_wait().expect("the child's status").is_none();
    if hung {
        // SAFETY: takes no pointer. The child is not reaped, so the id is still its group's.
        unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    }
    let status = child.wait().expect("the child's status");
    let ended = Ended { status, stdout: text(stdout), stderr: text(stderr) };
    assert!(!hung, "{command:?} did not end within {limit:?}: {ended:?}");
    ended
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the command's output");
    String::from_utf8_lossy(&bytes).into_owned()
}
