//! A library's dynamic symbols, read from its memory. `dlsym` would take the loader's lock and
//! clear `dlerror`, neither of which an allocation may do.

use crate::loader::Library;
use zerocopy::FromBytes;

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;

/// Each table runs on to the end of its segment, so every read is checked against mapped memory.
pub struct Exports<'a> {
    bias: usize,
    symbols: &'a [u8],
    names: &'a [u8],
    gnu_hash: Option<&'a [u8]>,
    hash: Option<&'a [u8]>,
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
        let table = |wanted: u64| {
            let entries = (0..).map_while(|index| item::<[u64; 2]>(dynamic, index));
            let [_, place] = entries.take_while(|&[tag, _]| tag != 0).find(|&[tag, _]| tag == wanted)?;
            // The loader adds the bias in place, unless the section is read-only.
            let place = place as usize;
            library.bytes_from(place).or_else(|| library.bytes_from(place.wrapping_add(library.bias)))
        };
        Some(Exports {
            bias: library.bias,
            symbols: table(DT_SYMTAB)?,
            names: table(DT_STRTAB)?,
            gnu_hash: table(DT_GNU_HASH),
            hash: table(DT_HASH),
        })
    }

    /// The address of what the library itself defines under this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        match self.gnu_hash {
            Some(table) => self.find_by_gnu_hash(table, name),
            None => (0..word(self.hash?, 1)?).find_map(|index| self.defined_as(index, name)),
        }
    }

    fn find_by_gnu_hash(&self, table: &[u8], name: &str) -> Option<usize> {
        let hash = name.bytes().fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let (bucket_count, first_symbol) = (word(table, 0)?, word(table, 1)?);
        let buckets = 4 + 2 * word(table, 2)?;
        let mut index = word(table, buckets + (hash as usize).checked_rem(bucket_count)?)?;
        loop {
            let link = word(table, buckets + bucket_count + index.checked_sub(first_symbol)?)?;
            match self.defined_as(index, name) {
                None if link & 1 == 0 => index += 1,
                found => return found,
            }
        }
    }

    fn defined_as(&self, index: usize, name: &str) -> Option<usize> {
        let [head, value, _size] = item::<[u64; 3]>(self.symbols, index)?;
        let (name_offset, section) = (head as u32 as usize, head >> 48);
        let rest = self.names.get(name_offset..)?.strip_prefix(name.as_bytes())?;
        (section != 0 && rest.first() == Some(&0)).then(|| self.bias.wrapping_add(value as usize))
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
