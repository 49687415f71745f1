//! Lines and inlined functions, from DWARF.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{Context, Frame, LookupContinuation, LookupResult};
use gimli::{AbbreviationsCacheStrategy, Dwarf, SectionId, UnitOffset, UnitRef};

use super::Symbol;
use super::bytes::{self, Bytes};
use super::demangle::demangle;
use super::elf::Elf;
use super::locate::Locator;
use super::scopes::Scopes;
use super::split::SplitUnits;

/// The most frames that one address gives.
const MAX_INLINED: usize = 1024;

pub struct DebugInfo {
    context: Context<Bytes>,
    split: SplitUnits,
    scopes: Scopes,
    /// Names and paths as they are shown, by their spelling in DWARF.
    names: HashMap<Box<[u8]>, Arc<str>>,
    paths: HashMap<Box<str>, Arc<str>>,
    fault: Option<String>,
}

impl DebugInfo {
    /// An error reads as the end of a sentence about the module, as a `fault` does.
    pub fn load(elf: &Elf, module: &Path, locator: Arc<Locator>) -> Result<Self, String> {
        let mut dwarf = sections(elf).map_err(damaged)?;
        let mut fault = None;
        if let Some((path, id)) = elf.supplement_link() {
            match locator.supplement(elf, &path, &id) {
                Some(supplement) => dwarf.set_sup(sections(&supplement).map_err(damaged)?),
                None => fault = Some(needs(&path)),
            }
        }
        if dwarf.units().next().map_err(damaged)?.is_none() {
            return Err(damaged("`.debug_info` can't be unpacked"));
        }
        dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
        Ok(Self {
            context: Context::from_dwarf(dwarf).map_err(damaged)?,
            split: SplitUnits::new(locator, module, &elf.path),
            scopes: Scopes::default(),
            names: HashMap::new(),
            paths: HashMap::new(),
            fault,
        })
    }

    /// The first thing that was found missing or damaged.
    pub fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    /// Innermost first; empty if the address isn't described.
    pub fn frames(&mut self, address: u64) -> Vec<Symbol> {
        self.try_frames(address).unwrap_or_else(|error| {
            self.fault.get_or_insert_with(|| damaged(error));
            Vec::new()
        })
    }

    fn try_frames(&mut self, address: u64) -> gimli::Result<Vec<Symbol>> {
        let Self { context, split, scopes, names, paths, fault } = self;
        let mut found = finish(context.find_frames(address), split, fault)?;
        let unit = finish(context.find_dwarf_and_unit(address), split, fault);
        let frames = std::iter::from_fn(|| found.next().transpose()).take(MAX_INLINED + 1);
        let frames: Vec<Frame<'_, Bytes>> = frames.collect::<Result<_, _>>()?;
        let outermost = unit.zip(frames.last().and_then(|frame| frame.dw_die_offset));
        if frames.len() > MAX_INLINED || outermost.is_some_and(|(unit, at)| is_discarded(unit, at)) {
            return Ok(Vec::new());
        }
        let symbol = |frame: &Frame<'_, Bytes>| {
            let function =
                frame.function.as_ref().filter(|function| !function.name.is_empty()).map(|function| {
                    let raw = &*function.name;
                    let mangled = raw.starts_with(b"_Z") || raw.starts_with(b"_R");
                    let entry = unit.zip(frame.dw_die_offset).filter(|_| !mangled);
                    entry.and_then(|(unit, at)| scopes.qualified_name(unit, at)).unwrap_or_else(|| {
                        let shown = || demangle(&String::from_utf8_lossy(raw)).into();
                        names.entry(raw.into()).or_insert_with(shown).clone()
                    })
                });
            let location = frame.location.as_ref();
            let file = location.and_then(|location| location.file).filter(|file| !file.is_empty());
            let file = file.map(|file| paths.entry(file.into()).or_insert_with(|| tidy(file)).clone());
            Symbol { function, file, line: location.and_then(|location| location.line) }
        };
        Ok(frames.iter().map(symbol).collect())
    }
}

/// Runs a lookup to its end, loading the split units that it asks for.
fn finish<L: LookupContinuation<Buf = Bytes>>(
    mut lookup: LookupResult<L>,
    split: &SplitUnits,
    fault: &mut Option<String>,
) -> L::Output {
    loop {
        match lookup {
            LookupResult::Output(output) => return output,
            LookupResult::Load { load, continuation } => {
                let unit = split.load(&load).map_err(|path| fault.get_or_insert_with(|| needs(&path)));
                lookup = continuation.resume(unit.ok().map(Arc::new));
            }
        }
    }
}

/// A function that the linker dropped keeps its DWARF, at address 0, where a long one overlaps
/// the first real functions of a position-independent file.
fn is_discarded(unit: UnitRef<'_, Bytes>, function: UnitOffset) -> bool {
    let first = unit.entry(function).and_then(|entry| unit.die_ranges(&entry)?.next());
    matches!(first, Ok(Some(range)) if range.begin == 0)
}

/// Leaves out variables' locations, macros and indexes, which would be unpacked for nothing.
fn sections(elf: &Elf) -> gimli::Result<Dwarf<Bytes>> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    Dwarf::load(|id| {
        let unused =
            [DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes].contains(&id);
        let section = if unused { None } else { elf.section(id.name()) };
        Ok(section.unwrap_or_else(|| bytes::owned(Vec::new())))
    })
}

/// Drops `.` from a path. A `..` stays, because the folder before it may be a link.
fn tidy(path: &str) -> Arc<str> {
    Path::new(path).components().collect::<PathBuf>().to_string_lossy().into()
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("has damaged debug information ({cause})")
}

fn needs(path: &Path) -> String {
    format!("needs the debug file {}, which is missing or from another build", path.display())
}
