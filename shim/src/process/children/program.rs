//! The file that a call is about to run, and whether the loader will put the shim into it.

use crate::arch::{ELF_MACHINE, LOADER_NAME};
use crate::settings::environment::{entries, value_in};
use crate::sys::Errno;
use crate::sys::file::{self, File};
use crate::sys::memory::unreadable;
use crate::sys::text::{Text, c_bytes, file_name, words};
use gpuleak_format::Obstacle;
use zerocopy::FromBytes;

pub type Path = Text<4096>;

/// As many scripts as the kernel follows to an interpreter.
const MOST_SCRIPTS: usize = 4;

/// How a call names the file. The addresses are those of C strings of the program's.
#[derive(Clone, Copy)]
pub enum Target {
    Path(usize),
    /// Looked for along `PATH`, unless it has a slash.
    Name(usize),
    /// A path from a descriptor, which is that of the file itself if the path is empty.
    At(i32, usize),
}

pub enum Examined {
    Missing,
    Found(Option<Obstacle>),
}

/// Leaves the file's path in `path`, with links resolved where `/proc` allows.
pub fn examine(target: Target, path: &mut Path) -> Examined {
    locate(target, path);
    // A descriptor's file is there even if `/proc` is not.
    if !matches!(target, Target::At(..))
        && matches!(file::status(path.c_str()), Err(Errno(libc::ENOENT | libc::ENOTDIR)))
    {
        return Examined::Missing;
    }
    let obstacle = obstacle_in(path).unwrap_or(Some(Obstacle::Unexamined));
    resolve(path);
    Examined::Found(obstacle)
}

#[inline(never)]
pub fn resolve(path: &mut Path) -> Option<()> {
    let file = File::open(path.c_str(), libc::O_PATH).ok()?;
    let link = Text::<48>::of(format_args!("/proc/thread-self/fd/{}", file.descriptor()));
    let mut buffer = [0; 4096];
    let resolved = file::read_link(link.c_str(), &mut buffer)?;
    path.truncate(0).push(resolved);
    Some(())
}

fn locate(target: Target, path: &mut Path) {
    let (Target::Path(address) | Target::Name(address) | Target::At(_, address)) = target;
    // SAFETY: it is a C string, unless the call is going to fail for a wild pointer.
    let name = if unreadable(address & !7) { &[] } else { unsafe { c_bytes(address) } };
    match target {
        Target::Name(_) if !name.contains(&b'/') => {
            let search = entries().find_map(|entry| value_in(entry, "PATH")).unwrap_or(b"/bin:/usr/bin");
            for folder in search.split(|&byte| byte == b':') {
                *path = Path::new();
                path.push(if folder.is_empty() { b"." } else { folder }).push(b"/").push(name);
                if file::status(path.c_str()).is_ok_and(|status| file::is_regular(&status))
                    && !file::is_denied(path.c_str(), libc::X_OK)
                {
                    return;
                }
            }
            path.truncate(0).push(name);
        }
        Target::At(descriptor, _) if descriptor != libc::AT_FDCWD && !name.starts_with(b"/") => {
            path.format(format_args!("/proc/thread-self/fd/{descriptor}"));
            path.push(if name.is_empty() { b"" } else { b"/" }).push(name);
        }
        _ => _ = path.push(name),
    }
}

/// That of a script is its interpreter's. The outer `None` means that it can't tell.
#[inline(never)]
fn obstacle_in(path: &Path) -> Option<Option<Obstacle>> {
    let (mut path, mut buffer) = (path.clone(), [0; 256]);
    for _ in 0..=MOST_SCRIPTS {
        // To open a device or a pipe could have effects.
        let status = file::status(path.c_str()).ok().filter(file::is_regular)?;
        let privileged =
            status.st_mode & (libc::S_ISUID | libc::S_ISGID) != 0 || file::has_capabilities(path.c_str());
        let privileged = privileged.then_some(Obstacle::Privileged);
        let Ok(file) = File::open(path.c_str(), libc::O_RDONLY) else { return privileged.map(Some) };
        let length = file.read_at(&mut buffer, 0).ok()?;
        match buffer.get(..length)? {
            [b'#', b'!', line @ ..] => _ = path.truncate(0).push(words(line).next()?),
            start @ [0x7f, b'E', b'L', b'F', ..] => {
                return Some(obstacle_in_elf(&file, start)?.or(privileged));
            }
            _ => return None,
        }
    }
    None
}

fn obstacle_in_elf(file: &File, start: &[u8]) -> Option<Option<Obstacle>> {
    use core::mem::offset_of;
    use libc::{Elf64_Ehdr as Header, Elf64_Phdr as Segment};
    fn field<T: FromBytes>(bytes: &[u8], offset: usize) -> Option<T> {
        T::read_from_prefix(bytes.get(offset..)?).ok().map(|(value, _)| value)
    }
    let machine = field::<u16>(start, offset_of!(Header, e_machine))?;
    if field::<u8>(start, libc::EI_CLASS)? != libc::ELFCLASS64 || machine != ELF_MACHINE {
        return Some(Some(Obstacle::Foreign));
    }
    let first = field::<usize>(start, offset_of!(Header, e_phoff))?;
    for index in 0..usize::from(field::<u16>(start, offset_of!(Header, e_phnum))?) {
        let mut segment = [0; size_of::<Segment>()];
        file.read_at(&mut segment, first.checked_add(index * size_of::<Segment>())?).ok()?;
        if field::<u32>(&segment, offset_of!(Segment, p_type))? == libc::PT_INTERP {
            let mut loader = [0; 512];
            file.read_at(&mut loader, field(&segment, offset_of!(Segment, p_offset))?).ok()?;
            let name = file_name(loader.split(|&byte| byte == 0).next()?);
            // Homebrew and others give glibc's loader the plain name.
            return Some((name != LOADER_NAME && name != b"ld.so").then_some(Obstacle::Foreign));
        }
    }
    Some(Some(Obstacle::Static))
}
