//! A library's dynamic symbols, read from its memory. `dlsym` would take the loader's lock and
//! clear `dlerror`, neither of which an allocation may do.

use crate::loader::Library;
use zerocopy::FromBytes;

const DT_HASH: u64 = 4;
const DT_PLTRELSZ: u64 = 2;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;

/// Each table runs on to the end of its segment, so every read is checked against mapped memory.
pub struct Exports<'a> {
    bias: usize,
    symbols: &'a [u8],
    names: &'a [u8],
    versions: Option<&'a [u8]>,
    gnu_hash: Option<&'a [u8]>,
    hash: Option<&'a [u8]>,
    relocations: [Option<&'a [u8]>; 2],
}

pub struct Relocation {
    pub place: usize,
    /// Its index.
    pub symbol: usize,
    /// Otherwise the word is in a variable, such as a class's table.
    pub is_import: bool,
}

fn item<T: FromBytes>(table: &[u8], index: usize) -> Option<T> {
    T::read_from_prefix(table.get(index.checked_mul(size_of::<T>())?..)?).ok().map(|(item, _)| item)
}

fn word(table: &[u8], index: usize) -> Option<usize> {
    item::<u32>(table, index).map(|word| word as usize)
}

impl<'a> Exports<'a> {
    pub fn of(library: &'a Library) -> Option<Self> {
        let dynamic = library.bytes_from(library.segments(libc::PT_DYNAMIC).next()?.start)?;
        let value = |wanted: u64| {
            let entries = (0..).map_while(|index| item::<[u64; 2]>(dynamic, index));
            entries
                .take_while(|&[tag, _]| tag != 0)
                .find(|&[tag, _]| tag == wanted)
                .map(|[_, value]| value as usize)
        };
        // The loader adds the bias in place, unless the section is read-only.
        let table = |wanted: u64| {
            let place = value(wanted)?;
            library.bytes_from(place).or_else(|| library.bytes_from(place.wrapping_add(library.bias)))
        };
        // Those that name no symbol come first, and are nearly all.
        let relative = value(DT_RELACOUNT).unwrap_or(0) * size_of::<[u64; 3]>();
        let part = |start, from, length| table(start)?.get(from..value(length)?);
        Some(Exports {
            bias: library.bias,
            symbols: table(DT_SYMTAB)?,
            names: table(DT_STRTAB)?,
            versions: table(DT_VERSYM),
            gnu_hash: table(DT_GNU_HASH),
            hash: table(DT_HASH),
            relocations: [part(DT_RELA, relative, DT_RELASZ), part(DT_JMPREL, 0, DT_PLTRELSZ)],
        })
    }

    /// The address of what the library itself defines under this name, in its default version.
    pub fn find(&self, name: &str) -> Option<usize> {
        const INDIRECT_FUNCTION: u64 = 10;
        let [head, value, _size] = item::<[u64; 3]>(self.symbols, self.index_of(name)?)?;
        let address = self.bias.wrapping_add(value as usize);
        if head >> 32 & 15 != INDIRECT_FUNCTION {
            return Some(address);
        }
        // SAFETY: such a symbol is a function without arguments that returns the address.
        Some(unsafe { core::mem::transmute::<usize, extern "C" fn() -> usize>(address) }())
    }

    /// Where in the library's memory the definition's `st_info` is, which holds its binding.
    pub fn info_of(&self, name: &str) -> Option<usize> {
        Some(self.symbols.as_ptr() as usize + self.index_of(name)? * size_of::<[u64; 3]>() + 4)
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        match self.gnu_hash {
            Some(table) => self.index_by_gnu_hash(table, name),
            None => (0..word(self.hash?, 1)?).find(|&index| self.defines(index, name)),
        }
    }

    /// The words that the loader fills with a symbol's address.
    pub fn relocations(&self) -> impl Iterator<Item = Relocation> {
        let tables = self.relocations.into_iter().flatten();
        let all = tables.flat_map(|table| (0..).map_while(|index| item::<[u64; 3]>(table, index)));
        all.filter_map(|[offset, info, addend]| {
            let is_import = crate::arch::SLOT_RELOCATIONS.contains(&(info as u32));
            let (place, symbol) = (self.bias.wrapping_add(offset as usize), (info >> 32) as usize);
            (is_import || info as u32 == crate::arch::WORD_RELOCATION && addend == 0).then_some(Relocation {
                place,
                symbol,
                is_import,
            })
        })
    }

    /// The address of each import's slot, and its symbol's index.
    pub fn slots(&self) -> impl Iterator<Item = (usize, usize)> {
        self.relocations().filter(|it| it.is_import).map(|it| (it.place, it.symbol))
    }

    /// The name of the symbol at `index`, its closing zero, and all that follows. Measuring it would take longer
    /// than telling it from another.
    pub fn text_from_name(&self, index: usize) -> Option<&'a [u8]> {
        let [head, ..] = item::<[u64; 3]>(self.symbols, index)?;
        self.names.get(head as u32 as usize..)
    }

    /// The address of the symbol at `index`, if it is a variable of this library's.
    pub fn own_variable(&self, index: usize) -> Option<usize> {
        const OBJECT: u64 = 1;
        let [head, value, _size] = item::<[u64; 3]>(self.symbols, index)?;
        (head >> 48 != 0 && head >> 32 & 15 == OBJECT).then(|| self.bias.wrapping_add(value as usize))
    }

    fn index_by_gnu_hash(&self, table: &[u8], name: &str) -> Option<usize> {
        let hash = name.bytes().fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let (bucket_count, first_symbol) = (word(table, 0)?, word(table, 1)?);
        let buckets = 4 + 2 * word(table, 2)?;
        let mut index = word(table, buckets + (hash as usize).checked_rem(bucket_count)?)?;
        loop {
            let link = word(table, buckets + bucket_count + index.checked_sub(first_symbol)?)?;
            match self.defines(index, name) {
                false if link & 1 == 0 => index += 1,
                found => return found.then_some(index),
            }
        }
    }

    fn defines(&self, index: usize, name: &str) -> bool {
        const OLD_VERSION: u16 = 0x8000;
        let Some([head, ..]) = item::<[u64; 3]>(self.symbols, index) else { return false };
        let (name_offset, section) = (head as u32 as usize, head >> 48);
        let rest = self.names.get(name_offset..).and_then(|names| names.strip_prefix(name.as_bytes()));
        let version = self.versions.and_then(|versions| item::<u16>(versions, index)).unwrap_or(0);
        section != 0 && rest.and_then(<[u8]>::first) == Some(&0) && version & OLD_VERSION == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_library_defines_and_not_what_it_imports() {
        let address = libc::getppid as *const () as usize;
        let libc = Library::holding(address).unwrap();
        let exports = Exports::of(&libc).unwrap();
        assert_eq!(exports.find("getppid"), Some(address));
        assert_eq!(exports.find("getppi"), None);
        assert_eq!(exports.find("__tls_get_addr"), None);
    }
}
