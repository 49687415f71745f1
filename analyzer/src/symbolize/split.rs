//! Loads the units that `-gsplit-dwarf` leaves in `.dwo` files, or `dwp` gathers in a package.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::SplitDwarfLoad;
use gimli::{Dwarf, DwarfPackage, SectionId};

use super::bytes::{self, Bytes};
use super::elf::Elf;
use super::locate::{Locator, with_suffix};

pub struct SplitUnits {
    locator: Arc<Locator>,
    /// The module's recorded path, which its package is named after.
    module: PathBuf,
    /// The file that holds the units' skeletons.
    skeletons: PathBuf,
    packages: OnceCell<Vec<DwarfPackage<Bytes>>>,
}

impl SplitUnits {
    pub fn new(locator: Arc<Locator>, module: &Path, skeletons: &Path) -> Self {
        Self { locator, module: module.into(), skeletons: skeletons.into(), packages: OnceCell::new() }
    }

    /// The unit, or the path that it should have been at.
    pub fn load(&self, wanted: &SplitDwarfLoad<Bytes>) -> Result<Dwarf<Bytes>, PathBuf> {
        let parts = [&wanted.comp_dir, &wanted.path].into_iter().flatten();
        let path: PathBuf = parts.map(|part| OsStr::from_bytes(part)).collect();
        let packaged =
            self.packages().iter().find_map(|all| all.find_cu(wanted.dwo_id, &wanted.parent).ok()?);
        let alone = || self.locator.split_files(&path, &self.skeletons).find_map(|elf| unit_in(&elf, wanted));
        packaged.or_else(alone).ok_or(path)
    }

    fn packages(&self) -> &[DwarfPackage<Bytes>] {
        self.packages.get_or_init(|| {
            let files = self.locator.split_files(&with_suffix(&self.module, ".dwp"), &self.skeletons);
            let load = |elf: Elf| DwarfPackage::load(|id| section(&elf, id), bytes::owned(Vec::new())).ok();
            files.filter_map(load).collect()
        })
    }
}

fn section(elf: &Elf, id: SectionId) -> gimli::Result<Bytes> {
    Ok(id.dwo_name().and_then(|name| elf.section(name)).unwrap_or_else(|| bytes::owned(Vec::new())))
}

/// A file left by another build has another ID.
fn unit_in(elf: &Elf, wanted: &SplitDwarfLoad<Bytes>) -> Option<Dwarf<Bytes>> {
    let mut dwarf = Dwarf::load(|id| section(elf, id)).ok()?;
    dwarf.make_dwo(&wanted.parent);
    let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
    (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
}
