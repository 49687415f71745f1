//! Finds a module's files, and accepts only those that belong to the recorded build.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::elf::Elf;
use super::{ModuleFile, Options};

const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";
/// A trace keeps no more of a build ID than this.
const RECORDED_ID_BYTES: usize = 32;
/// The kernel follows no more in one path.
const MAX_LINKS: usize = 40;

/// Why the file at a module's path is not used. Each reads as the end of a sentence about it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("is missing")]
    Missing,
    #[error("can't be read ({0})")]
    Unreadable(io::Error),
    #[error("has changed since it was traced (its build ID differs)")]
    OtherBuild,
    #[error("has changed since it was traced (its size or time differs)")]
    OtherFile,
}

pub struct Locator {
    sysroot: Option<PathBuf>,
    debug_dirs: Vec<PathBuf>,
    /// The user has said where to look.
    pub directed: bool,
}

impl Locator {
    pub fn new(Options { mut debug_dirs, sysroot }: Options) -> Self {
        let directed = sysroot.is_some() || !debug_dirs.is_empty();
        debug_dirs.extend(sysroot.iter().map(|root| rooted(root, Path::new(SYSTEM_DEBUG_DIR))));
        debug_dirs.push(SYSTEM_DEBUG_DIR.into());
        Self { sysroot, debug_dirs, directed }
    }

    /// Where a path of the traced machine may be on this one.
    fn places(&self, path: &Path) -> Vec<PathBuf> {
        // A link that was made on this machine, to put the sysroot together, means what it says.
        let copies = self.sysroot.iter().flat_map(|root| [rooted(root, path), under(root, path)]);
        let mut places: Vec<PathBuf> = copies.chain([path.to_owned()]).collect();
        places.dedup();
        places
    }

    fn in_debug_dirs(&self, name: &Path) -> impl Iterator<Item = PathBuf> {
        self.debug_dirs.iter().map(move |dir| {
            let path = under(dir, name);
            let inside =
                self.sysroot.as_ref().and_then(|root| Some(rooted(root, path.strip_prefix(root).ok()?)));
            inside.filter(|inside| inside.exists()).unwrap_or(path)
        })
    }

    /// The layouts of distributions' debug packages and of debuginfod's cache.
    fn by_build_id(&self, id: &[u8]) -> Vec<PathBuf> {
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let Some((head, tail)) = hex.split_at_checked(2) else { return Vec::new() };
        let names = [format!(".build-id/{head}/{tail}.debug"), format!("{hex}/debuginfo")];
        names.iter().flat_map(|name| self.in_debug_dirs(Path::new(name))).collect()
    }

    /// The traced file itself, or a copy in a debug folder.
    pub fn binary(&self, module: &ModuleFile) -> Result<Elf, Refusal> {
        let mut refusal = Refusal::Missing;
        // A name such as `linux-vdso.so.1` is no file, least of all one in the current folder.
        if !module.path.is_absolute() {
            return Err(refusal);
        }
        for path in self.places(&module.path) {
            match open_recorded(&path, module) {
                Ok(elf) => return Ok(elf),
                Err(cause) if matches!(refusal, Refusal::Missing) => refusal = cause,
                Err(_) => {}
            }
        }
        let mut copies = self.in_debug_dirs(file_name(&module.path));
        let identifiable = !module.build_id.is_empty() || module.file_size != 0;
        copies.find_map(|path| open_recorded(&path, module).ok().filter(|_| identifiable)).ok_or(refusal)
    }

    /// The best separate debug file: one with DWARF, or else one with a symbol table.
    pub fn debug_file(&self, module: &ModuleFile, binary: Option<&Elf>) -> Option<Elf> {
        let id = binary.and_then(Elf::build_id).unwrap_or(&module.build_id);
        let link = binary.and_then(Elf::debug_link);
        let name = file_name(&module.path);
        let mut paths = self.by_build_id(id);
        let linked = link.iter().map(|(name, _)| file_name(name).to_owned());
        for name in linked.chain([with_suffix(name, ".debug"), name.to_owned()]) {
            paths.extend(self.by_name(&name, &module.path, binary));
        }
        let belongs = |elf: &Elf| match elf.build_id() {
            Some(found) if !id.is_empty() => same_id(found, id),
            _ => link.as_ref().is_some_and(|&(_, crc)| crc32fast::hash(&elf.bytes) == crc),
        };
        let mut without_dwarf = None;
        for elf in paths.iter().filter_map(|path| Elf::open(path).ok()).filter(belongs) {
            if elf.has_dwarf() {
                return Some(elf);
            }
            without_dwarf = without_dwarf.or_else(|| elf.symbol_table(".symtab").map(|_| elf));
        }
        without_dwarf
    }

    /// Where gdb looks for a debuglink's file, and then at the top of each debug folder.
    fn by_name(&self, name: &Path, recorded: &Path, binary: Option<&Elf>) -> Vec<PathBuf> {
        // A library is often loaded through a link, and its debug file lies beside the target.
        let target = binary.and_then(|elf| elf.path.canonicalize().ok()).filter(|path| path != recorded);
        let files = [Some(recorded), target.as_deref()];
        let mut paths = Vec::new();
        for folder in files.into_iter().flatten().filter_map(Path::parent).filter(|dir| dir.is_absolute()) {
            paths.extend(self.places(&folder.join(name)));
            paths.extend(self.places(&folder.join(".debug").join(name)));
            paths.extend(self.in_debug_dirs(&folder.join(name)));
        }
        paths.extend(self.in_debug_dirs(name));
        paths
    }

    /// The `dwz` file that `debug` links to as `path`.
    pub fn supplement(&self, debug: &Elf, path: &Path, id: &[u8]) -> Option<Elf> {
        let mut paths = self.by_build_id(id);
        let real = debug.path.canonicalize().ok()?;
        paths.extend(self.places(&real.with_file_name("").join(path)));
        paths.push(real.with_file_name(file_name(path)));
        paths.extend(self.in_debug_dirs(path.strip_prefix(SYSTEM_DEBUG_DIR).unwrap_or(file_name(path))));
        let belongs =
            |elf: &Elf| elf.build_id() == Some(id) || elf.debug_sup().is_some_and(|(_, sum)| sum == id);
        paths.iter().filter_map(|path| Elf::open(path).ok()).find(belongs)
    }

    /// Files that may be the `.dwo` or `.dwp` once at `path`. The caller checks their unit IDs.
    pub fn split_files(&self, path: &Path, beside: &Path) -> impl Iterator<Item = Elf> + use<> {
        let mut paths = self.places(path);
        paths.push(beside.with_file_name(file_name(path)));
        paths.extend(self.in_debug_dirs(file_name(path)));
        paths.dedup();
        paths.into_iter().filter_map(|path| Elf::open(&path).ok())
    }
}

fn open_recorded(path: &Path, module: &ModuleFile) -> Result<Elf, Refusal> {
    let elf = Elf::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Refusal::Missing,
        _ => Refusal::Unreadable(error),
    })?;
    let differs = |recorded: u64, found: u64| recorded != 0 && recorded != found;
    if module.build_id.is_empty() {
        if differs(module.file_size, elf.bytes.len() as u64) || differs(module.file_time, elf.time) {
            return Err(Refusal::OtherFile);
        }
    } else if !elf.build_id().is_some_and(|found| same_id(found, &module.build_id)) {
        return Err(Refusal::OtherBuild);
    }
    Ok(elf)
}

fn same_id(found: &[u8], recorded: &[u8]) -> bool {
    found == recorded || (recorded.len() == RECORDED_ID_BYTES && found.starts_with(recorded))
}

fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Where `path` leads if `root` is `/`. A container's links, such as the loader's, are often absolute.
fn rooted(root: &Path, path: &Path) -> PathBuf {
    let parts = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
    let (mut inside, mut left, mut links) = (PathBuf::new(), parts(path), 0);
    while let Some(part) = left.pop() {
        match part.as_encoded_bytes() {
            b"/" => inside.clear(),
            b"." => {}
            b".." => drop(inside.pop()),
            _ => match root.join(&inside).join(&part).read_link() {
                Ok(target) if links < MAX_LINKS => {
                    links += 1;
                    left.extend(parts(&target));
                }
                _ => inside.push(part),
            },
        }
    }
    root.join(inside)
}

fn file_name(path: &Path) -> &Path {
    Path::new(path.file_name().unwrap_or_default())
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    [path.as_os_str(), OsStr::new(suffix)].join(OsStr::new("")).into()
}
