//! What a program's file says about tracing it.

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use gpuleak_format::Processor;
use memchr::memmem;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol};

use super::remark::{Level, Remark};
use crate::launch::program::{find, other_processor};
use crate::read::program_name;
use crate::symbolize::{ModuleFile, Options, Symbolizer, processor_of};

/// The kernel's limits on scripts.
const MAX_INTERPRETERS: usize = 5;
const MAX_LINE: u64 = 256;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub fn examine(name: &OsStr) -> Result<Vec<Remark>, String> {
    let (mut name, mut remarks) = (name.to_owned(), Vec::new());
    for _ in 0..=MAX_INTERPRETERS {
        let cannot = |error| format!("cannot examine {}: {error}", program_name(&name));
        let path = find(&name).map_err(cannot)?;
        let (file, mut start) = (File::open(&path).map_err(cannot)?, Vec::new());
        (&file).take(MAX_LINE).read_to_end(&mut start).map_err(cannot)?;
        let Some(interpreter) = interpreter(&start) else {
            remarks.extend(binary(&path, &file).map_err(cannot)?);
            return Ok(remarks);
        };
        remarks.push(Level::Fine.says(format!(
            "{} is a script for {}.",
            path.display(),
            interpreter.display()
        )));
        name = interpreter.into();
    }
    Err(format!("cannot examine {}: too many levels of scripts", name.display()))
}

/// The program that a script's first line names, looking through `env`.
fn interpreter(start: &[u8]) -> Option<&OsStr> {
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let first = words.next()?;
    let started =
        words.find(|word| first.ends_with(b"/env") && !word.starts_with(b"-") && !word.contains(&b'='));
    Some(OsStr::from_bytes(started.unwrap_or(first)))
}

fn binary(path: &Path, file: &File) -> io::Result<Vec<Remark>> {
    let about = |level: Level, text: &str| level.says(format!("{} {text}.", path.display()));
    if let Some(obstacle) = other_processor(path) {
        return Ok(vec![about(Level::Problem, &obstacle)]);
    }
    // SAFETY: the mapping is only read, and the parser checks every offset in it.
    let bytes = unsafe { memmap2::Mmap::map(file) }?;
    let Some(elf) = processor_of(&bytes).and_then(|_| Elf::parse(&*bytes).ok()) else {
        let own = Processor::OWN.name();
        let obstacle = format!("is neither an {own} ELF program nor a script that begins with #!");
        return Ok(vec![about(Level::Problem, &obstacle)]);
    };
    if let Some(obstacle) = gains_privileges(path, &file.metadata()?).or_else(|| wrong_loader(&elf)) {
        return Ok(vec![about(Level::Problem, obstacle)]);
    }
    let module = ModuleFile { path: path.into(), build_id: Vec::new(), file_size: 0, file_time: 0 };
    let names = match (Symbolizer::new(Options::default()).has_lines(&module), elf.symbol_table().is_some()) {
        (true, _) => (Level::Fine, "has debug information"),
        (false, true) => {
            (Level::Limit, "has no debug information, so its frames have no lines. Build it with -g")
        }
        (false, false) => (
            Level::Limit,
            "has no debug information and is stripped, so only its exported functions have names",
        ),
    };
    let all = [Some((Level::Fine, "takes LD_PRELOAD")), allocator(&elf), go(&elf), Some(names)];
    Ok(all.into_iter().flatten().map(|(level, text)| about(level, text)).collect())
}

fn gains_privileges(path: &Path, file: &fs::Metadata) -> Option<&'static str> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: both names are C strings, and with a size of 0 nothing is written.
    let (user, group, capabilities) = unsafe {
        let size = libc::getxattr(path.as_ptr(), c"security.capability".as_ptr(), std::ptr::null_mut(), 0);
        (libc::getuid(), libc::getgid(), size > 0)
    };
    if (file.mode() & libc::S_ISUID != 0 && file.uid() != user)
        || (file.mode() & libc::S_ISGID != 0 && file.gid() != group)
    {
        return Some(
            "is setuid or setgid, so the loader ignores LD_PRELOAD. Trace a copy without those bits",
        );
    }
    (capabilities && user != 0)
        .then_some("has file capabilities, so the loader ignores LD_PRELOAD. Trace a copy without them")
}

fn wrong_loader(elf: &Elf) -> Option<&'static str> {
    let mut headers = elf.elf_program_headers().iter();
    match headers.find_map(|header| header.interpreter(LittleEndian, elf.data()).ok()?) {
        None => Some("is statically linked, so it ignores LD_PRELOAD. Link it dynamically"),
        Some(loader) => {
            memmem::find(loader, b"ld-musl").map(|_| "is built for musl, and the library for glibc")
        }
    }
}

fn allocator(elf: &Elf) -> Option<(Level, &'static str)> {
    let exports =
        |name| elf.dynamic_symbols().any(|symbol| !symbol.is_undefined() && symbol.name() == Ok(name));
    let has = |name| elf.symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok(name));
    let sanitizers = ["__asan_init", "__tsan_init", "__msan_init"];
    if elf.dynamic_symbols().any(|symbol| symbol.name().is_ok_and(|name| sanitizers.contains(&name))) {
        Some((Level::Problem, "is built with a sanitizer, which needs the heap to itself. Build it without"))
    } else if exports("malloc") {
        Some((
            Level::Problem,
            "has a malloc of its own, so its heap is not seen. Link the allocator as a shared library",
        ))
    } else if has("malloc") {
        Some((Level::Limit, "has a private malloc, so only its libraries' heap blocks are seen"))
    } else if exports("_Znwm") || has("_Znwm") {
        Some((Level::Limit, "has its own operator new, which is traced only where it calls malloc"))
    } else {
        None
    }
}

fn go(elf: &Elf) -> Option<(Level, &'static str)> {
    let text = "is written in Go. Go's own heap is not traced, only what it takes from C";
    elf.section_by_name(".go.buildinfo").map(|_| (Level::Limit, text))
}
