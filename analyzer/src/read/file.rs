//! Opens a trace's file, and checks its header.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{Ordering::Acquire, fence};
use std::time::Duration;

use gpuleak_format::{HEADER_BYTES, Header, MAGIC, Processor, State, VERSION};
use zerocopy::FromBytes;

use super::pack::{self, Encoder};
use super::records::Records;
use super::{Cause, Observation, Trace, parse};

const ATTEMPTS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(10);

/// Reads one trace, which its process may still be writing.
pub fn read_trace(path: &Path) -> Result<Trace, Cause> {
    read_file(path, None)
}

/// Also gives `copy` the records.
pub(super) fn read_file(path: &Path, mut copy: Option<&mut Encoder>) -> Result<Trace, Cause> {
    let mut attempt = 1;
    loop {
        let (file, header) = open(path)?;
        let observation = Observation::now(&header);
        let changing = observation.may_be_writing(&header);
        // It may have exited since its header was read, and would be taken for killed.
        if !changing
            && header.state == State::Recording as u32
            && attempt < ATTEMPTS
            && read_header(path)? != header
        {
            attempt += 1;
            continue;
        }
        match parse::parse(Records::new(file, header.end), header, observation, copy.as_deref_mut()) {
            // A record that is written just as it is read can look damaged.
            Err(_) if attempt < ATTEMPTS && (changing || read_header(path)? != header) => attempt += 1,
            result => return result,
        }
        std::thread::sleep(PAUSE);
    }
}

pub fn read_header(path: &Path) -> Result<Header, Cause> {
    open(path).map(|(_, header)| header)
}

/// Whether the file begins as a trace does, whatever its version and its state.
pub fn is_trace(path: &Path) -> bool {
    magic(path) == Some(MAGIC)
}

/// Likewise for a pack. Its name says nothing.
pub fn is_pack(path: &Path) -> bool {
    magic(path) == Some(pack::MAGIC)
}

fn magic(path: &Path) -> Option<[u8; 8]> {
    let mut magic = [0; 8];
    open_regular(path).ok()?.read_exact(&mut magic).ok().map(|()| magic)
}

pub(super) fn open_regular(path: &Path) -> Result<File, Cause> {
    // Opening a pipe would wait for a writer.
    if path.metadata()?.is_file() { Ok(File::open(path)?) } else { Err(Cause::NotAFile) }
}

pub(super) fn open(path: &Path) -> Result<(File, Header), Cause> {
    let mut attempt = 1;
    loop {
        match open_once(path) {
            Err(Cause::Empty | Cause::Blank) if attempt < ATTEMPTS && just_created(path) => attempt += 1,
            result => return result,
        }
        std::thread::sleep(PAUSE);
    }
}

/// Whether a process that is starting may be about to write the header.
fn just_created(path: &Path) -> bool {
    let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age < Duration::from_secs(1))
}

/// Leaves the file at its first record.
fn open_once(path: &Path) -> Result<(File, Header), Cause> {
    let mut file = open_regular(path)?;
    let mut start = Vec::with_capacity(HEADER_BYTES);
    file.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut start)?;
    // Pairs with the shim's stores of `end` and `state`. A system call is no fence.
    fence(Acquire);
    let header = check_header(&start, file.metadata()?.len())?;
    Ok((file, header))
}

/// `start` is the beginning of a trace of this length.
pub(super) fn check_header(start: &[u8], length: u64) -> Result<Header, Cause> {
    if start.is_empty() {
        return Err(Cause::Empty);
    }
    if start.iter().all(|&byte| byte == 0) {
        return Err(Cause::Blank);
    }
    if !start.iter().zip(&MAGIC).all(|(found, wanted)| found == wanted) {
        return Err(Cause::Foreign);
    }
    let version = start.get(MAGIC.len()..).and_then(|rest| u32::read_from_prefix(rest).ok());
    if let Some((version, _)) = version.filter(|(version, _)| *version > VERSION) {
        return Err(Cause::Newer { version });
    }
    let header = match Header::read_from_prefix(start) {
        Ok((header, _)) if start.len() == HEADER_BYTES => header,
        _ => return Err(Cause::Truncated { length, expected: HEADER_BYTES as u64 }),
    };
    if header.version == 0 {
        return Err(Cause::damaged("the header has no valid version"));
    }
    if header.end < HEADER_BYTES as u64 || !header.end.is_multiple_of(8) {
        return Err(Cause::damaged("the header gives an impossible length"));
    }
    if State::from_code(header.state).is_none() {
        return Err(Cause::damaged("the header gives an unknown state"));
    }
    if Processor::from_code(header.processor).is_none() {
        return Err(Cause::damaged("the header gives an unknown processor"));
    }
    if length < header.end {
        return Err(Cause::Truncated { length, expected: header.end });
    }
    Ok(header)
}
