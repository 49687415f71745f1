//! Turns addresses in ELF files into functions, files and lines.
//!
//! A file is opened when it is first asked about, and only the tables that the question needs
//! are read. A file that is missing, changed or damaged gives empty answers and a problem.
//! What a pack knows of a file is asked first.

mod bytes;
mod code;
mod demangle;
mod dwarf;
mod elf;
mod functions;
mod kept;
mod layers;
mod locate;
mod mentions;
mod module;
mod packed;
mod parts;
mod scopes;
mod split;
pub mod stacks;
mod table;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use foldhash::HashMap;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pub use demangle::demangle;
pub use elf::processor_of;
use layers::Layers;
use locate::Locator;
pub use packed::{PackedSymbols, Questions};

use crate::util::progress::Progress;

/// addr2line recurses once for each level of inlining, and damaged DWARF can claim very many.
const STACK_BYTES: usize = 128 << 20;
/// A few large libraries take most of the time, so more threads would only cost address space.
const MAX_THREADS: usize = 8;

/// An ELF file as the trace recorded it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleFile {
    pub path: PathBuf,
    /// Empty if the file had none; its size and time then identify it.
    pub build_id: Vec<u8>,
    /// 0 if unknown.
    pub file_size: u64,
    /// The modification time in seconds; 0 if unknown.
    pub file_time: u64,
}

/// One function at an address. The line is that of the call in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Folders of debug files, searched before `/usr/lib/debug`.
    pub debug_dirs: Vec<PathBuf>,
    /// A copy of the traced machine's file system, searched before this machine's.
    pub sysroot: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    /// Symbol tables only: cheap.
    Names,
    /// DWARF too: lines and inlined frames.
    Lines,
}

/// Remembers every answer, so one should serve all the processes of a report.
pub struct Symbolizer {
    locator: Arc<Locator>,
    modules: DashMap<ModuleFile, Arc<Layers>>,
    workers: OnceLock<Option<ThreadPool>>,
}

impl Symbolizer {
    pub fn new(options: Options) -> Self {
        let (modules, workers) = Default::default();
        Self { locator: Arc::new(Locator::new(options)), modules, workers }
    }

    /// Addresses are in the file (bias removed) and inside the call instruction.
    ///
    /// Gives one entry per request, in order. Each has at least one `Symbol` (all `None` if
    /// nothing is known), innermost inlined function first.
    pub fn resolve(&self, requests: &[(&ModuleFile, u64)], detail: Detail) -> Vec<Arc<[Symbol]>> {
        // Requests share few modules, and a reference is much cheaper to hash than a path.
        let mut batches: HashMap<*const ModuleFile, (&ModuleFile, Vec<usize>)> = HashMap::default();
        for (position, &(file, _)) in requests.iter().enumerate() {
            batches.entry(file).or_insert((file, Vec::new())).1.push(position);
        }
        let batches: Vec<_> = batches.into_values().collect();
        let doing = if detail == Detail::Names { "finding names" } else { "finding lines" };
        let progress = Progress::new(doing, requests.len());
        let answers: Vec<Vec<Arc<[Symbol]>>> = self.in_workers(|| {
            let answer = |(file, positions): &(&ModuleFile, Vec<usize>)| {
                let addresses: Vec<u64> = positions.iter().map(|&position| requests[position].1).collect();
                self.module(file).resolve(&addresses, detail, &progress)
            };
            batches.par_iter().with_max_len(1).map(answer).collect()
        });
        let mut ordered = vec![None; requests.len()];
        for ((_, positions), answers) in batches.iter().zip(answers) {
            for (&position, answer) in positions.iter().zip(answers) {
                ordered[position] = Some(answer);
            }
        }
        ordered.into_iter().flatten().collect()
    }

    /// The data symbol that contains the address, demangled, and the offset in it.
    pub fn variable(&self, module: &ModuleFile, address: u64) -> Option<(Arc<str>, u64)> {
        self.module(module).variable(address)
    }

    /// The symbol of the function that contains the address, still mangled, as Valgrind's
    /// suppressions spell it.
    pub fn mangled_name(&self, module: &ModuleFile, address: u64) -> Option<String> {
        self.module(module).mangled_name(address)
    }

    /// The address ranges of the functions whose code takes the address of a string that
    /// starts with `text`, in order. It needs no symbols, so it serves stripped libraries.
    pub fn functions_mentioning(&self, module: &ModuleFile, text: &str) -> Arc<[Range<u64>]> {
        self.module(module).functions_mentioning(text)
    }

    /// The address ranges of an exported function, with the part that the compiler moved away as
    /// cold, which has no name in a stripped file.
    pub fn exported_function(&self, module: &ModuleFile, name: &str) -> Vec<Range<u64>> {
        self.module(module).exported_function(name)
    }

    /// Whether the module, or a debug file of its, has DWARF.
    pub fn has_lines(&self, module: &ModuleFile) -> bool {
        self.module(module).has_lines()
    }

    /// One sentence per module that was asked about and is missing, unreadable, or differs from
    /// the recorded one.
    pub fn problems(&self) -> Vec<String> {
        let mut problems: Vec<String> = self.modules.iter().flat_map(|module| module.problems()).collect();
        problems.sort();
        problems.dedup();
        problems
    }

    fn module(&self, file: &ModuleFile) -> Arc<Layers> {
        if let Some(module) = self.modules.get(file) {
            return module.clone();
        }
        let new = || Arc::new(Layers::new(file.clone(), self.locator.clone()));
        self.modules.entry(file.clone()).or_insert_with(new).clone()
    }

    /// Falls back to rayon's own threads where there is no room for the large stacks.
    fn in_workers<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let threads = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        match self.workers.get_or_init(|| pool(threads())) {
            Some(workers) => workers.install(work),
            None => work(),
        }
    }
}

fn pool(threads: usize) -> Option<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build().ok()
}
