//! Where reports and messages go. A reader that stops early, as `head` does, is no error.

use std::env;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use super::UNUSABLE;
use crate::render::printable;

const BUFFER_BYTES: usize = 256 << 10;

/// Prints one line to stderr.
pub fn say(message: impl Display) {
    // There is nowhere left to tell of a failure.
    let _ = io::stderr().write_all(format!("gpuleak: {}\n", printable(&message.to_string())).as_bytes());
}

/// Prints an error, and gives the exit status for it.
pub fn complain(error: impl Display) -> u8 {
    say(error);
    UNUSABLE
}

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    // `Stdout` would search gigabytes of JSON for line ends.
    to(io::stdout().as_fd().try_clone_to_owned().map(File::from), write, "stdout")
}

pub fn to_stderr(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    to(Ok(io::stderr()), write, "stderr")
}

/// Whether the user wants colour on this stream.
pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_some_and(|name| !name.is_empty() && name != "dumb")
}

pub fn to_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), String> {
    to(File::create(path), write, path.display())
}

fn to(
    target: io::Result<impl Write>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    name: impl Display,
) -> Result<(), String> {
    let written = target.and_then(|target| {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, target);
        write(&mut out).and_then(|()| out.flush())
    });
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to {name}: {error}"))
        }
        _ => Ok(()),
    }
}
