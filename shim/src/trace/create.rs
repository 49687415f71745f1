//! A new trace: its folder, its name and its header.

use super::{Live, Segments, Trace};
use crate::settings::Settings;
use crate::store::arena::SPARSE;
use crate::store::map::Map;
use crate::store::scratch::Scratch;
use crate::sys::file::{self, File};
use crate::sys::text::{Text, file_name};
use crate::sys::{Errno, procfs, task};
use gpuleak_format::{EXTENSION, HEADER_BYTES, Header, MAGIC, Tag, VERSION};
use zerocopy::{FromZeros, IntoBytes};

const NO_MEMORY: Errno = Errno(libc::ENOMEM);
const LONGEST_COMMAND: usize = 16 << 10;

type Path = Text<4200>;

impl Trace {
    /// `flags` are the header's.
    #[inline(never)]
    pub fn create(settings: &'static Settings, flags: u32) -> Result<Trace, Errno> {
        let mut buffer = Scratch::filled(LONGEST_COMMAND, 0).ok_or(NO_MEMORY)?;
        let command = procfs::read(c"/proc/self/cmdline", &mut buffer).unwrap_or_default();
        let program = file_name(command.split(|&byte| byte == 0).next().unwrap_or_default());

        let path = SPARSE.put(Path::new()).ok_or(NO_MEMORY)?;
        let file = open_new(path, settings.folder(), program)?;
        let (segments, start) = Segments::new(&file, path.c_str())?;
        let trace = Trace {
            settings,
            header: Live(start.cast()),
            segments,
            started: task::now(),
            stopped: false.into(),
            names: Map::new(6).ok_or(NO_MEMORY)?,
            last_name: 0.into(),
            notes: Map::new(2).ok_or(NO_MEMORY)?,
        };
        // The magic goes in last, so a header is either whole or not taken for one.
        let header = header(settings, flags);
        trace.header.store(&header);
        trace.header.store(&Header { magic: MAGIC, ..header });
        trace.append(Tag::Command, &[command.len().as_bytes(), command]);
        Ok(trace)
    }
}

fn header(settings: &Settings, flags: u32) -> Header {
    let pid = task::pid();
    Header {
        version: VERSION,
        flags: flags | if pid == settings.main_pid { Header::MAIN } else { 0 },
        end: HEADER_BYTES as u64,
        run: settings.run,
        pid,
        parent_pid: task::parent_pid(),
        start_ticks: procfs::start_ticks().unwrap_or(0),
        pid_namespace: file::status(c"/proc/self/ns/pid").map_or(0, |status| status.st_ino),
        started: task::wall_time(),
        host: task::host_name(),
        ..Header::new_zeroed()
    }
}

/// Creates `<folder>/<program>.<pid>.<n>.gpuleak` with the first `n` that is free. Creation is
/// exclusive, so it follows no link, and hosts that share the folder can't collide.
fn open_new(path: &mut Path, folder: &[u8], program: &[u8]) -> Result<File, Errno> {
    let (mut number, mut folder_made) = (0, false);
    loop {
        path.truncate(0).push(folder).push(b"/");
        let plain = |&&byte: &&u8| byte.is_ascii_alphanumeric() || b"_+-.".contains(&byte);
        let mut letters =
            program.iter().filter(plain).skip_while(|byte| b"-.".contains(byte)).take(40).peekable();
        if letters.peek().is_none() {
            path.push(b"program");
        }
        letters.for_each(|&letter| _ = path.push(&[letter]));
        path.format(format_args!(".{}.{number}.{EXTENSION}", task::pid()));
        match File::open(path.c_str(), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL) {
            Err(Errno(libc::EEXIST)) => number += 1,
            Err(Errno(libc::ENOENT)) if !folder_made => {
                make_folders(path, folder)?;
                folder_made = true;
            }
            other => return other,
        }
    }
}

fn make_folders(path: &mut Path, folder: &[u8]) -> Result<(), Errno> {
    path.truncate(0);
    let made =
        folder.split_inclusive(|&byte| byte == b'/').map(|part| file::make_folder(path.push(part).c_str()));
    // The first real error is the cause: the rest follow from it.
    let errors = made.filter_map(Result::err).filter(|&errno| errno != Errno(libc::EEXIST));
    match errors.reduce(|first, _| first) {
        Some(errno) if file::status(path.c_str()).is_err() => Err(errno),
        _ => Ok(()),
    }
}
