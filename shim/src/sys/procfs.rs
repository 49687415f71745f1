//! What `/proc` says of this process.

use super::file::File;
use super::text::{Text, number, words};
use core::ffi::CStr;
use core::ops::Range;

/// As much of a file as fits in `buffer`.
pub fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let file = File::open(path, libc::O_RDONLY).ok()?;
    let mut length = 0;
    while let Ok(count @ 1..) = file.read(buffer.get_mut(length..)?) {
        length += count;
    }
    buffer.get(..length)
}

/// Visits each line of a file. One that is longer than `buffer` is cut.
pub fn each_line(path: &CStr, buffer: &mut [u8], mut visit: impl FnMut(&[u8])) -> Option<()> {
    let file = File::open(path, libc::O_RDONLY).ok()?;
    let (mut kept, mut skipping) = (0, false);
    while let count @ 1.. = file.read(buffer.get_mut(kept..)?).ok()? {
        let (end, mut start) = (kept + count, 0);
        while let Some(length) = buffer.get(start..end)?.iter().position(|&byte| byte == b'\n') {
            if !core::mem::take(&mut skipping) {
                visit(buffer.get(start..start + length)?);
            }
            start += length + 1;
        }
        kept = end - start;
        if kept == buffer.len() {
            if !core::mem::replace(&mut skipping, true) {
                visit(buffer);
            }
            kept = 0;
        }
        buffer.copy_within(start..end, 0);
    }
    Some(())
}

/// A line of `/proc/self/maps`.
pub struct Area<'a> {
    pub range: Range<usize>,
    /// Such as `rw-p`.
    pub access: [u8; 4],
    pub name: &'a [u8],
}

/// Visits the process's mappings in order.
pub fn each_area(buffer: &mut [u8], mut visit: impl FnMut(Area)) -> Option<()> {
    // `/proc/self/maps` is empty once the first thread has ended.
    each_line(c"/proc/thread-self/maps", buffer, |line| parse_area(line).map_or((), &mut visit))
}

fn parse_area(line: &[u8]) -> Option<Area<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut ends = fields.next()?.split(|&byte| byte == b'-').map(|end| number(end, 16));
    let range = ends.next()?? as usize..ends.next()?? as usize;
    let access = fields.next()?.try_into().ok()?;
    Some(Area { range, access, name: fields.nth(3).unwrap_or_default().trim_ascii_start() })
}

/// A field of a `stat` file, numbered as in proc(5), from 3 on.
fn stat_field<'a>(path: &CStr, field: usize, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    words(read(path, buffer)?.rsplit(|&byte| byte == b')').next()?).nth(field - 3)
}

pub fn start_ticks() -> Option<u64> {
    number(stat_field(c"/proc/self/stat", 22, &mut [0; 512])?, 10)
}

/// Where the memory that `brk` gives begins.
pub fn heap_start() -> Option<usize> {
    Some(number(stat_field(c"/proc/thread-self/stat", 47, &mut [0; 1536])?, 10)? as usize)
}

/// A field of `statm`, counted from 0, in bytes.
fn memory_field(text: &[u8], field: usize) -> Option<u64> {
    Some(number(words(text).nth(field)?, 10)? * crate::arch::page_size() as u64)
}

pub fn address_space() -> Option<u64> {
    memory_field(read(c"/proc/thread-self/statm", &mut [0; 128])?, 0)
}

/// What counts towards `RLIMIT_DATA`, and the first thread's stack.
pub fn data_bytes() -> Option<u64> {
    memory_field(read(c"/proc/thread-self/statm", &mut [0; 128])?, 5)
}

pub fn minor_faults() -> Option<u64> {
    number(stat_field(c"/proc/self/stat", 10, &mut [0; 256])?, 10)
}

/// The anonymous memory in private mappings that another process has too, as after a fork. A mapping is
/// left out if `is_ignored` holds for its start.
#[inline(never)]
pub fn shared_anonymous_bytes(is_ignored: impl Fn(usize) -> bool) -> Option<u64> {
    let (mut sum, mut counts, mut shared) = (0, false, 0);
    each_line(c"/proc/thread-self/smaps", &mut [0; 4096], |line| {
        let field = |name: &[u8]| Some(number(words(line.strip_prefix(name)?).next()?, 10)? << 10);
        if let Some(bytes) = field(b"Shared_Dirty:") {
            shared = bytes;
        } else if let Some(anonymous) = field(b"Anonymous:").filter(|_| counts) {
            // A file's page can be dirty too.
            sum += anonymous.min(shared);
        } else if !line.first().is_some_and(u8::is_ascii_uppercase) {
            counts =
                parse_area(line).is_some_and(|area| area.access[3] == b'p' && !is_ignored(area.range.start));
        }
    })?;
    Some(sum)
}

pub fn resident_bytes() -> Option<u64> {
    memory_field(read(c"/proc/thread-self/statm", &mut [0; 128])?, 1)
}

/// The resident bytes that are neither a file's nor shared.
pub fn anonymous_bytes() -> Option<u64> {
    let mut buffer = [0; 128];
    let text = read(c"/proc/thread-self/statm", &mut buffer)?;
    memory_field(text, 1)?.checked_sub(memory_field(text, 2)?)
}

/// The machine's memory in all, and how much of it is available.
pub fn machine_memory() -> Option<(u64, u64)> {
    let mut buffer = [0; 256];
    let text = read(c"/proc/meminfo", &mut buffer)?;
    let field = |name: &[u8]| Some(number(words(text).skip_while(|&word| word != name).nth(1)?, 10)? << 10);
    Some((field(b"MemTotal:")?, field(b"MemAvailable:")?))
}

pub fn each_thread(mut visit: impl FnMut(u32)) -> Option<()> {
    let folder = File::open(c"/proc/self/task", libc::O_RDONLY | libc::O_DIRECTORY).ok()?;
    folder.each_entry(|name| number(name, 10).map_or((), |id| visit(id as u32))).ok()
}

fn thread_file(thread: u32, name: &str) -> Text<48> {
    Text::of(format_args!("/proc/self/task/{thread}/{name}"))
}

/// Whether the thread will run none of the program's code: it has ended, or is the kernel's own.
pub fn thread_is_over(thread: u32) -> bool {
    const EXITING_OR_IO_WORKER: u64 = 0x4 | 0x10;
    let (path, mut buffer) = (thread_file(thread, "stat"), [0; 256]);
    matches!(stat_field(path.c_str(), 3, &mut buffer), Some(b"Z" | b"X"))
        || stat_field(path.c_str(), 9, &mut buffer)
            .and_then(|flags| number(flags, 10))
            .is_some_and(|flags| flags & EXITING_OR_IO_WORKER != 0)
}

pub fn blocked_signals(thread: u32) -> Option<u64> {
    let mut blocked = None;
    each_line(thread_file(thread, "status").c_str(), &mut [0; 256], |line| {
        blocked = blocked.or_else(|| number(line.strip_prefix(b"SigBlk:")?.trim_ascii(), 16));
    })?;
    blocked
}

/// Whether the process began under a filter, or has installed one since.
pub fn has_seccomp_filter() -> bool {
    let ask = || {
        let mut found = false;
        each_line(c"/proc/thread-self/status", &mut [0; 2048], |line| found |= line == b"Seccomp:\t2");
        found
    };
    super::sandbox::is_in_force() || ask()
}

/// The system call that a thread is waiting in.
#[derive(Clone, Copy, Default)]
pub struct Waiting {
    pub number: usize,
    pub args: [usize; 6],
    pub stack: usize,
}

pub fn waiting(thread: u32) -> Option<Waiting> {
    let mut buffer = [0; 256];
    let mut fields = words(read(thread_file(thread, "syscall").c_str(), &mut buffer)?);
    let mut waiting = Waiting { number: number(fields.next()?, 10)? as usize, ..Waiting::default() };
    for place in waiting.args.iter_mut().chain([&mut waiting.stack]) {
        *place = number(fields.next()?, 16)? as usize;
    }
    Some(waiting)
}
