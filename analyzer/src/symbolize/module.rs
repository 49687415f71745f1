//! One module's files and tables, each loaded on first use, and the answers given so far.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use dashmap::DashMap;
use rayon::prelude::*;

use super::bytes::Bytes;
use super::dwarf::DebugInfo;
use super::elf::Elf;
use super::locate::{Locator, Refusal};
use super::table::{Kind, SymbolTable};
use super::{Detail, ModuleFile, Symbol, mentions, parts};
use crate::util::progress::Progress;

/// After so many addresses, the pages that were read for them are let go.
const BETWEEN_RELEASES: usize = 1 << 14;

/// Nothing here waits for rayon while it holds a lock or fills a cell: the waiting thread could
/// take up another job for this module, and block on itself.
pub struct Module {
    file: ModuleFile,
    locator: Arc<Locator>,
    binary: OnceLock<Result<Elf, Refusal>>,
    debug_file: OnceLock<Option<Elf>>,
    functions: OnceLock<SymbolTable>,
    variables: OnceLock<SymbolTable>,
    debug_info: OnceLock<Option<Result<Mutex<DebugInfo>, String>>>,
    lines: DashMap<u64, Arc<[Symbol]>>,
    mentions: DashMap<String, Arc<[Range<u64>]>>,
}

impl Module {
    pub fn new(file: ModuleFile, locator: Arc<Locator>) -> Self {
        Self {
            file,
            locator,
            binary: OnceLock::new(),
            debug_file: OnceLock::new(),
            functions: OnceLock::new(),
            variables: OnceLock::new(),
            debug_info: OnceLock::new(),
            lines: DashMap::new(),
            mentions: DashMap::new(),
        }
    }

    pub fn resolve(&self, addresses: &[u64], detail: Detail, progress: &Progress) -> Vec<Arc<[Symbol]>> {
        let mut answers = Vec::with_capacity(addresses.len());
        for batch in addresses.chunks(BETWEEN_RELEASES) {
            answers.extend(self.look_up(batch, detail, progress));
            self.release_pages();
        }
        answers
    }

    /// Answers are copies, and a framework's tables of symbols come to over 100 MiB.
    fn release_pages(&self) {
        let debug_file = self.debug_file.get().and_then(Option::as_ref);
        self.binary().into_iter().chain(debug_file).for_each(|elf| elf.mapping.release());
    }

    fn look_up(&self, addresses: &[u64], detail: Detail, progress: &Progress) -> Vec<Arc<[Symbol]>> {
        let functions = self.functions();
        let debug_info = if detail == Detail::Lines { self.debug_info() } else { None };
        let Some(debug_info) = debug_info else {
            let name = |&address: &u64| functions.symbols(address);
            return addresses
                .par_iter()
                .with_min_len(256)
                .map(name)
                .inspect(|_| progress.advance(1))
                .collect();
        };
        let mut debug_info = debug_info.lock().unwrap_or_else(PoisonError::into_inner);
        let lines = |&address: &u64| {
            self.remembered(address, || {
                let mut frames = debug_info.frames(address);
                // The symbol table knows the public name, and it is the one that `Names` gives.
                let mut outer = frames.pop().unwrap_or_default();
                outer.function =
                    functions.name_preferring(address, outer.function.as_deref()).or(outer.function);
                frames.push(outer);
                frames.into()
            })
        };
        addresses.iter().map(lines).inspect(|_| progress.advance(1)).collect()
    }

    pub fn variable(&self, address: u64) -> Option<(Arc<str>, u64)> {
        self.variables.get_or_init(|| self.table(Kind::Variable)).lookup(address)
    }

    pub fn mangled_name(&self, address: u64) -> Option<String> {
        self.functions().mangled_name(address)
    }

    pub fn functions_mentioning(&self, text: &str) -> Arc<[Range<u64>]> {
        if let Some(known) = self.mentions.get(text) {
            return known.clone();
        }
        let search =
            || self.binary().and_then(|elf| mentions::functions_mentioning(elf, text)).unwrap_or_default();
        self.mentions.entry(text.to_owned()).or_insert_with(|| search().into()).clone()
    }

    pub fn exported_function(&self, name: &str) -> Vec<Range<u64>> {
        let parts = self.binary().and_then(|elf| parts::exported_function(elf, name));
        self.release_pages();
        parts.unwrap_or_default()
    }

    /// Whether the traced file itself is here.
    pub fn is_found(&self) -> bool {
        self.binary().is_some()
    }

    pub fn has_lines(&self) -> bool {
        self.binary().is_some_and(Elf::has_dwarf) || self.debug_file().is_some_and(Elf::has_dwarf)
    }

    pub fn problem(&self) -> Option<String> {
        let path = self.file.path.display();
        match self.binary.get()? {
            Err(_) if !self.file.path.is_absolute() => None,
            Err(refusal) => Some(match self.debug_file() {
                Some(debug) => format!("{path} {refusal}; its names come from {}.", debug.path.display()),
                None => format!("{path} {refusal}, so its frames have no names."),
            }),
            Ok(elf) if elf.is_damaged() => Some(format!("{path} is damaged, so its frames may lack names.")),
            Ok(_) => {
                let fault = match self.debug_info.get()?.as_ref()? {
                    Ok(info) => info.lock().unwrap_or_else(PoisonError::into_inner).fault()?.to_owned(),
                    Err(fault) => fault.clone(),
                };
                Some(format!("{path} {fault}, so its frames may lack lines or inlined functions."))
            }
        }
    }

    fn remembered(&self, address: u64, answer: impl FnOnce() -> Arc<[Symbol]>) -> Arc<[Symbol]> {
        if let Some(known) = self.lines.get(&address) {
            return known.clone();
        }
        let answer = answer();
        self.lines.entry(address).or_insert(answer).clone()
    }

    fn binary(&self) -> Option<&Elf> {
        self.binary.get_or_init(|| self.locator.binary(&self.file)).as_ref().ok()
    }

    fn debug_file(&self) -> Option<&Elf> {
        self.debug_file.get_or_init(|| self.locator.debug_file(&self.file, self.binary())).as_ref()
    }

    fn functions(&self) -> &SymbolTable {
        self.functions.get_or_init(|| self.table(Kind::Function))
    }

    fn table(&self, kind: Kind) -> SymbolTable {
        let table = SymbolTable::new(&self.symbol_tables(), kind);
        self.release_pages();
        table
    }

    fn symbol_tables(&self) -> Vec<(Bytes, Bytes)> {
        let own = |name| self.binary()?.symbol_table(name);
        let size = |table: &Option<(Bytes, Bytes)>| table.as_ref().map_or(0, |(entries, _)| entries.len());
        let separate = self.debug_file().and_then(|debug| debug.symbol_table(".symtab"));
        let (full, exported) = (separate.or_else(|| own(".symtab")), own(".dynsym"));
        // A `.symtab` repeats the exports, unless `strip` was told to keep only a few symbols.
        if size(&full) > size(&exported) {
            return full.into_iter().collect();
        }
        let mini = self.binary().and_then(|elf| elf.mini_debug_info()?.symbol_table(".symtab"));
        [full, exported, mini].into_iter().flatten().collect()
    }

    fn debug_info(&self) -> Option<&Mutex<DebugInfo>> {
        let load = || {
            let own = self.binary().filter(|elf| elf.has_dwarf());
            let elf = own.or_else(|| self.debug_file().filter(|elf| elf.has_dwarf()))?;
            Some(DebugInfo::load(elf, &self.file.path, self.locator.clone()).map(Mutex::new))
        };
        self.debug_info.get_or_init(load).as_ref()?.as_ref().ok()
    }
}
