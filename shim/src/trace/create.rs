//! A new trace: its folder, its name and its header.

use super::{Live, Segments, Trace};
use crate::settings::{Identity, Settings};
use crate::store::arena::{SPARSE, Slot};
use crate::store::map::Map;
use crate::store::scratch::Scratch;
use crate::sys::file::{self, File};
use crate::sys::text::{Text, file_name};
use crate::sys::{Errno, procfs, task};
use core::ffi::CStr;
use gpuleak_format::{EXTENSION, HEADER_BYTES, Header, MAGIC, Outline, Tag, VERSION};
use zerocopy::IntoBytes;

const NO_MEMORY: Errno = Errno(libc::ENOMEM);
const LONGEST_COMMAND: usize = 16 << 10;

type Path = Text<4200>;

/// Of the command as it was started. A forked child keeps it, since by then the program may have written
/// anything over its arguments.
static OUTLINE: Slot<&[u8]> = Slot::new();

impl Trace {
    /// `flags` are the header's.
    #[inline(never)]
    pub fn create(settings: &'static Settings, flags: u32) -> Result<Trace, Errno> {
        let mut buffer = Scratch::filled(LONGEST_COMMAND, 0).ok_or(NO_MEMORY)?;
        let command = procfs::read(c"/proc/self/cmdline", &mut buffer).unwrap_or_default();
        let path = SPARSE.put(Path::new()).ok_or(NO_MEMORY)?;
        let draft = SPARSE.put(Path::new()).ok_or(NO_MEMORY)?;
        let outline = *OUTLINE.get_or_set(|| outline(command, path)).ok_or(NO_MEMORY)?;
        let program = file_name(outline.split(|&byte| byte == 0).next().unwrap_or_default());
        let file = open_new(path, draft, settings, program)?;
        let trace = Self::begin(&file, path.c_str(), settings, flags, outline, command);
        // A process that is killed before this leaves nothing that looks like a damaged trace. One
        // that failed does, as the only evidence that it was missed.
        file::rename(draft.c_str(), path.c_str()).and(trace)
    }

    fn begin(
        file: &File,
        path: &'static CStr,
        settings: &'static Settings,
        flags: u32,
        outline: &[u8],
        command: &[u8],
    ) -> Result<Trace, Errno> {
        let (segments, start) = Segments::new(file, path)?;
        // The launcher's readings are placed by one clock and the shim's by the other, so nothing comes between.
        let (started, wall_time) = (task::now(), task::wall_time());
        let trace = Trace {
            settings,
            header: Live(start.cast()),
            segments,
            started,
            stopped: false.into(),
            names: Map::new(6).ok_or(NO_MEMORY)?,
            last_name: 0.into(),
            notes: Map::new(2).ok_or(NO_MEMORY)?,
        };
        // The magic goes in last, so a header is either whole or not taken for one.
        let header = header(settings, flags, wall_time);
        trace.header.store(&header);
        trace.header.store(&Header { magic: MAGIC, ..header });
        trace.append(Tag::Outline, &[outline.len().as_bytes(), outline]);
        if settings.arguments {
            trace.append(Tag::Command, &[command.len().as_bytes(), command]);
        }
        Ok(trace)
    }
}

/// `path` is only a buffer.
fn outline(command: &[u8], path: &mut Path) -> Option<&'static [u8]> {
    let outline = Outline::of(command, |word| file::status(path.truncate(0).push(word).c_str()).is_ok());
    // Without `/proc` there is no command, which is not one empty word.
    SPARSE.collect(if command.is_empty() { 0 } else { outline.bytes().count() }, outline.bytes())
}

fn header(settings: &Settings, flags: u32, started: u64) -> Header {
    let known = settings.lineage.header(&Identity::own());
    Header {
        version: VERSION,
        flags: flags | known.flags,
        end: HEADER_BYTES as u64,
        parent_pid: task::parent_pid(),
        started,
        host: task::host_name(),
        processor: gpuleak_format::Processor::OWN as u64,
        ..known
    }
}

/// Sets `path` to `<folder>/<program>[.rank<r>].<pid>.<n>.gpuleak` with the first `n` that is free, and
/// creates `draft`, which is that with `.part` added. Creation is exclusive, so it follows no link. Only
/// the holder of a draft takes its name, so hosts that share the folder can't collide. Over NFS the second
/// look at the name is a fresh one: the server's answer to the creation shows that the folder has changed.
fn open_new(path: &mut Path, draft: &mut Path, settings: &Settings, program: &[u8]) -> Result<File, Errno> {
    let folder = settings.folder();
    make_folders(path, folder)?;
    let mut number = 0;
    loop {
        path.truncate(0).push(folder).push(b"/");
        let plain = |&&byte: &&u8| byte.is_ascii_alphanumeric() || b"_+-.".contains(&byte);
        let mut letters =
            program.iter().filter(plain).skip_while(|byte| b"-.".contains(byte)).take(40).peekable();
        if letters.peek().is_none() {
            path.push(b"program");
        }
        letters.for_each(|&letter| _ = path.push(&[letter]));
        if let Some(rank) = settings.lineage.rank() {
            path.format(format_args!(".rank{}", rank.number));
        }
        path.format(format_args!(".{}.{number}.{EXTENSION}", task::pid()));
        number += 1;
        let is_free = || file::link_status(path.c_str()).is_err();
        if is_free() {
            draft.truncate(0).push(path.bytes()).push(b".part");
            match File::open(draft.c_str(), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL) {
                Err(Errno(libc::EEXIST)) => {}
                Ok(_) if !is_free() => file::remove(draft.c_str())?,
                other => return other,
            }
        }
    }
}

/// Makes what is missing of `folder`. It refuses a link that another user has left in a shared
/// folder, as the kernel does only where `fs.protected_symlinks` is on.
fn make_folders(path: &mut Path, folder: &[u8]) -> Result<(), Errno> {
    const SHARED: u32 = libc::S_ISVTX | libc::S_IWOTH;
    path.truncate(0).push(if folder.starts_with(b"/") { b"/" } else { b"./" });
    for part in folder.split(|&byte| byte == b'/').filter(|part| !part.is_empty()) {
        let parent = file::status(path.c_str())?;
        let found = file::link_status(path.push(part).c_str()).or_else(|_| {
            let made = file::make_folder(path.c_str());
            file::link_status(path.c_str()).map_err(|errno| made.err().unwrap_or(errno))
        })?;
        if found.st_mode & libc::S_IFMT == libc::S_IFLNK
            && parent.st_mode & SHARED == SHARED
            && ![0, task::user(), parent.st_uid].contains(&found.st_uid)
        {
            return Err(Errno(libc::ELOOP));
        }
        path.push(b"/");
    }
    Ok(())
}
