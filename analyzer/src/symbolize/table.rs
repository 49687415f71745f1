//! Finds the ELF symbol that contains an address.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use object::LittleEndian as LE;
use object::elf::{self, Sym64};
use object::read::elf::Sym;

use super::Symbol;
use super::bytes::Bytes;
use super::demangle::{MAX_NAME_BYTES, demangle};

/// How many aliases, or symbols round one another, a lookup considers.
const MAX_CANDIDATES: usize = 64;

#[derive(Clone, Copy)]
pub enum Kind {
    Function,
    Variable,
}

struct Entry {
    start: u64,
    end: u64,
    /// An offset in `SymbolTable::strings[source]`.
    name: u32,
    source: u8,
    local: bool,
    /// The nearest earlier entry that ends later than this one.
    outer: Option<u32>,
}

pub struct SymbolTable {
    /// By start, then the largest first. Of aliases, the best name comes last.
    entries: Vec<Entry>,
    strings: Vec<Bytes>,
    /// For each entry, its name as an answer that all its addresses share.
    answers: Vec<OnceLock<Arc<[Symbol]>>>,
    nameless: Arc<[Symbol]>,
}

impl SymbolTable {
    /// Merges tables, each given as its entries and its strings.
    pub fn new(sources: &[(Bytes, Bytes)], kind: Kind) -> Self {
        let strings: Vec<Bytes> = sources.iter().map(|(_, strings)| strings.clone()).collect();
        let mut entries = Vec::new();
        for (source, (table, _)) in sources.iter().enumerate() {
            let symbols = object::slice_from_bytes::<Sym64<LE>>(table, table.len() / size_of::<Sym64<LE>>());
            let symbols = symbols.map_or(&[][..], |(symbols, _)| symbols);
            entries.extend(symbols.iter().filter_map(|symbol| Entry::new(symbol, source as u8, kind)));
        }
        entries.sort_unstable_by_key(|entry| (entry.start, Reverse(entry.end)));
        for aliases in entries.chunk_by_mut(Entry::is_alias_of).filter(|aliases| aliases.len() > 1) {
            aliases.sort_by_cached_key(|entry| {
                let name = entry.name(&strings);
                Reverse((entry.privacy(name), name.len(), name))
            });
        }
        let mut open: Vec<u32> = Vec::new();
        for index in 0..entries.len() {
            while open.pop_if(|last| entries[*last as usize].end <= entries[index].end).is_some() {}
            entries[index].outer = open.last().copied();
            open.push(index as u32);
        }
        let answers = vec![OnceLock::new(); entries.len()];
        Self { entries, strings, answers, nameless: Arc::new([Symbol::default()]) }
    }

    /// The innermost symbol whose size covers the address.
    fn around(&self, address: u64) -> Option<usize> {
        let last = self.entries.partition_point(|entry| entry.start <= address).checked_sub(1);
        let outwards = std::iter::successors(last, |&index| Some(self.entries[index].outer? as usize));
        outwards.take(MAX_CANDIDATES).find(|&index| address < self.entries[index].end)
    }

    /// The same, unless its name is damaged.
    fn find(&self, address: u64) -> Option<usize> {
        self.around(address).filter(|&index| !self.entries[index].name(&self.strings).is_empty())
    }

    fn mangled(&self, index: usize) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.entries[index].name(&self.strings))
    }

    fn answer(&self, index: usize) -> &Arc<[Symbol]> {
        self.answers[index].get_or_init(|| {
            let mangled = self.mangled(index);
            let function = (!mangled.is_empty()).then(|| demangle(&mangled).into());
            Arc::new([Symbol { function, ..Symbol::default() }])
        })
    }

    fn demangled(&self, index: usize) -> Option<&Arc<str>> {
        self.answer(index)[0].function.as_ref()
    }

    /// One symbol, with no more than the name of the function at the address.
    pub fn symbols(&self, address: u64) -> Arc<[Symbol]> {
        self.around(address).map_or(&self.nameless, |index| self.answer(index)).clone()
    }

    /// The name of the symbol at the address, and the offset in it.
    pub fn lookup(&self, address: u64) -> Option<(Arc<str>, u64)> {
        let index = self.around(address)?;
        Some((self.demangled(index)?.clone(), address - self.entries[index].start))
    }

    pub fn mangled_name(&self, address: u64) -> Option<String> {
        Some(self.mangled(self.find(address)?).into_owned())
    }

    /// Functions that were folded into one have equally good names. Then the one that DWARF
    /// gives is taken, because the line belongs to it.
    pub fn name_preferring(&self, address: u64, in_dwarf: Option<&str>) -> Option<Arc<str>> {
        let best = self.find(address)?;
        let privacy = |index: usize| self.entries[index].privacy(self.entries[index].name(&self.strings));
        let as_good = |&index: &usize| {
            self.entries[index].is_alias_of(&self.entries[best]) && privacy(index) == privacy(best)
        };
        let aliases = (0..=best).rev().take(MAX_CANDIDATES).take_while(as_good);
        let mut names = aliases.filter_map(|index| self.demangled(index));
        let preferred = in_dwarf.and_then(|wanted| names.find(|name| ***name == *wanted));
        preferred.or_else(|| self.demangled(best)).cloned()
    }
}

impl Entry {
    fn new(symbol: &Sym64<LE>, source: u8, kind: Kind) -> Option<Self> {
        let wanted = match kind {
            Kind::Function => {
                [elf::STT_FUNC, elf::STT_GNU_IFUNC, elf::STT_NOTYPE].contains(&symbol.st_type())
            }
            Kind::Variable => symbol.st_type() == elf::STT_OBJECT,
        };
        let start = symbol.st_value(LE);
        let end = start.checked_add(symbol.st_size(LE))?;
        // aarch64's `$x` and `$d`, which mark code and data, are among those that have no size.
        let placed = !symbol.is_undefined(LE) && !symbol.is_absolute(LE) && start < end;
        let (name, local) = (symbol.st_name(LE), symbol.is_local());
        (wanted && placed).then_some(Self { start, end, name, source, local, outer: None })
    }

    fn is_alias_of(&self, other: &Self) -> bool {
        (self.start, self.end) == (other.start, other.end)
    }

    /// Without its version; empty if it is damaged.
    fn name<'a>(&self, strings: &'a [Bytes]) -> &'a [u8] {
        let rest = strings[usize::from(self.source)].get(self.name as usize..).unwrap_or_default();
        let rest = &rest[..rest.len().min(MAX_NAME_BYTES)];
        &rest[..memchr::memchr2(0, b'@', rest).unwrap_or(0)]
    }

    /// Lowest for the name that programs call: `strdup`, then `__strdup`, then `__GI___strdup`.
    fn privacy(&self, name: &[u8]) -> (bool, usize) {
        (self.local, name.iter().take_while(|&&byte| byte == b'_').count())
    }
}
