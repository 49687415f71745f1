//! Finds an exported function together with its cold part.

use std::ops::Range;

use memchr::memmem;
use object::LittleEndian as LE;
use object::elf::Sym64;

use super::elf::Elf;
use super::functions::{Loaded, functions};

/// A branch into another function is rare, and stray bytes that read as one rarer still.
const FEWEST_JUMPS: usize = 8;

pub fn exported_function(elf: &Elf, name: &str) -> Option<Vec<Range<u64>>> {
    let main = export(elf, name)?;
    Some([cold_part(elf, &main), Some(main)].into_iter().flatten().collect())
}

fn export(elf: &Elf, name: &str) -> Option<Range<u64>> {
    let (entries, strings) = elf.symbol_table(".dynsym")?;
    let places: Vec<usize> = memmem::find_iter(&strings, &format!("{name}\0")).collect();
    let symbols: &[Sym64<LE>] = object::pod::slice_from_all_bytes(&entries).ok()?;
    let named = |symbol: &&Sym64<LE>| places.binary_search(&(symbol.st_name.get(LE) as usize)).is_ok();
    let symbol = symbols.iter().filter(named).find(|symbol| symbol.st_size.get(LE) != 0)?;
    let start = symbol.st_value.get(LE);
    Some(start..start.checked_add(symbol.st_size.get(LE))?)
}

/// The other function in `.eh_frame` that most branches of the code at `main` lead to.
fn cold_part(elf: &Elf, main: &Range<u64>) -> Option<Range<u64>> {
    let mut targets = Loaded::of(elf)?.code(main)?.branch_targets();
    targets.retain(|target| !main.contains(target));
    targets.sort_unstable();
    let below = |address: u64| targets.partition_point(|&target| target < address);
    let count = |function: &Range<u64>| below(function.end) - below(function.start);
    functions(elf)?.into_iter().max_by_key(count).filter(|part| count(part) >= FEWEST_JUMPS)
}
