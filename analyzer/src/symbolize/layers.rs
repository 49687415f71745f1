//! One module, as packs and this machine's files know it. The packs go first, so that a pack
//! reads the same everywhere, and the files answer what they lack.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use rayon::prelude::*;

use super::kept::Kept;
use super::locate::Locator;
use super::module::Module;
use super::{Detail, ModuleFile, Symbol};
use crate::util::progress::Progress;

pub struct Layers {
    /// The best first. It is written only before questions are asked.
    kept: RwLock<Vec<Kept>>,
    files: Module,
    directed: bool,
    /// The files were asked about an address that no pack has.
    fell_through: AtomicBool,
}

impl Layers {
    pub fn new(file: ModuleFile, locator: Arc<Locator>) -> Layers {
        let (directed, files) = (locator.directed, Module::new(file, locator));
        Layers { kept: RwLock::default(), files, directed, fell_through: AtomicBool::new(false) }
    }

    pub fn adopt(&self, new: Kept) {
        let mut kept = self.kept.write().unwrap_or_else(PoisonError::into_inner);
        match kept.iter_mut().find(|old| old.condition == new.condition) {
            Some(old) => old.absorb(new),
            None => kept.push(new),
        }
        kept.sort_by_key(|kept| Reverse((kept.condition.has_lines, kept.condition.found)));
    }

    pub fn resolve(&self, addresses: &[u64], detail: Detail, progress: &Progress) -> Vec<Arc<[Symbol]>> {
        let all = self.kept();
        let kept = self.naming(&all);
        if kept.is_empty() {
            return self.files.resolve(addresses, detail, progress);
        }
        let recall = |&address: &u64| {
            kept.iter().find_map(|kept| kept.resolve(address, detail)).inspect(|_| progress.advance(1))
        };
        let known: Vec<_> = addresses.par_iter().with_min_len(256).map(recall).collect();
        let unknown = addresses.iter().zip(&known).filter(|(_, known)| known.is_none());
        let unknown: Vec<u64> = unknown.map(|(&address, _)| address).collect();
        let mut found = Vec::new().into_iter();
        if !unknown.is_empty() {
            self.fell_through.store(true, Relaxed);
            found = self.files.resolve(&unknown, detail, progress).into_iter();
        }
        known.into_iter().filter_map(|known| known.or_else(|| found.next())).collect()
    }

    pub fn variable(&self, address: u64) -> Option<(Arc<str>, u64)> {
        recall(self.naming(&self.kept()), |kept| kept.variables.get(&address).cloned())
            .unwrap_or_else(|| self.files.variable(address))
    }

    pub fn mangled_name(&self, address: u64) -> Option<String> {
        let name =
            |kept: &Kept| Some(kept.calls.get(&address)?.function.mangled.as_deref().map(String::from));
        recall(self.naming(&self.kept()), name).unwrap_or_else(|| self.files.mangled_name(address))
    }

    pub fn functions_mentioning(&self, text: &str) -> Arc<[Range<u64>]> {
        recall(&self.kept(), |kept| Some(kept.mentions.get(text)?[..].into()))
            .unwrap_or_else(|| self.files.functions_mentioning(text))
    }

    pub fn exported_function(&self, name: &str) -> Vec<Range<u64>> {
        recall(&self.kept(), |kept| kept.exports.get(name).cloned())
            .unwrap_or_else(|| self.files.exported_function(name))
    }

    pub fn is_found(&self) -> bool {
        self.kept().iter().any(|kept| kept.condition.found) || self.files.is_found()
    }

    pub fn has_lines(&self) -> bool {
        self.naming(&self.kept())
            .first()
            .map_or_else(|| self.files.has_lines(), |kept| kept.condition.has_lines)
    }

    pub fn problems(&self) -> Vec<String> {
        let all = self.kept();
        let kept = self.naming(&all);
        let needs_files = match all.first() {
            None => true,
            // With a pack and a debug file, nothing is lost with the module itself.
            Some(best) if kept.is_empty() => !best.condition.found || self.files.is_found(),
            Some(_) => self.fell_through.load(Relaxed),
        };
        let of_files = needs_files.then(|| self.files.problem()).flatten();
        kept.iter().flat_map(Kept::problems).cloned().chain(of_files).collect()
    }

    fn kept(&self) -> RwLockReadGuard<'_, Vec<Kept>> {
        self.kept.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The packs to take names from: none, if the files have more than was there to pack. They are
    /// looked at only where the module was missing, or the user has said where debug files are.
    fn naming<'a>(&self, kept: &'a [Kept]) -> &'a [Kept] {
        let surpassed = kept.first().is_some_and(|Kept { condition, .. }| match condition.found {
            _ if condition.has_lines => false,
            true => self.directed && self.files.has_lines(),
            false => self.files.is_found() || self.files.has_lines(),
        });
        if surpassed { &[] } else { kept }
    }
}

fn recall<T>(kept: &[Kept], answer: impl Fn(&Kept) -> Option<T>) -> Option<T> {
    kept.iter().find_map(|kept| answer(kept).inspect(|_| kept.asked.store(true, Relaxed)))
}
