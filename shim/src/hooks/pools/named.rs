//! Finds by their mangled names the places through which a library calls a pool's functions.

use super::stand_in::{Method, StandIn};
use super::vtable::Vtable;
use crate::arch::peek;
use crate::loader::exports::Exports;
use crate::loader::{Library, symbol_table};
use crate::store::scratch::Scratch;

/// A mangled name, in which `*` stands for any text. It fixes the function's parameters.
pub type Name = &'static [u8];

#[derive(Clone, Copy)]
struct Place {
    address: usize,
    function: usize,
    name: Name,
    is_import: bool,
}

pub struct Places<'a> {
    library: &'a Library,
    found: Scratch<Place>,
}

impl<'a> Places<'a> {
    /// The words that the loader fills in by one of these names: imports, and the virtual functions of an
    /// exported class.
    pub fn relocated(library: &'a Library, names: &[Name]) -> Option<Self> {
        let (exports, mut found) = (Exports::of(library)?, Scratch::new());
        for relocation in exports.relocations() {
            let text = exports.text_from_name(relocation.symbol).unwrap_or_default();
            let Some(&name) = names.iter().find(|name| matches(text, name)) else { continue };
            // SAFETY: a relocation's word is in the library's data.
            let bound = unsafe { peek(relocation.place) };
            // The loader may not have bound a call yet, and would overwrite the stand-in as it did so.
            let function = match relocation.is_import && library.contains(bound) {
                true => definition(text).unwrap_or(0),
                false => bound,
            };
            if function != 0 {
                found.push(Place {
                    address: relocation.place,
                    function,
                    name,
                    is_import: relocation.is_import,
                })?;
            }
        }
        Some(Places { library, found })
    }

    /// The virtual functions of a class that is not exported, by the symbol table in the library's file.
    pub fn virtual_in(library: &'a Library, table: &Vtable, names: &[Name]) -> Self {
        let mut found = Scratch::new();
        let is_virtual = |function| table.slots().any(|slot| slot == function);
        symbol_table::each_function(library, is_virtual, |function, text| {
            let named = names.iter().find(|name| matches(text, name));
            let slots = table.slots().enumerate().filter(|&(_, slot)| slot == function);
            found.extend(slots.filter_map(|(index, _)| {
                Some(Place { address: table.place(index), function, name: named?, is_import: false })
            }));
        });
        Places { library, found }
    }

    pub fn function(&self, name: Name) -> Option<usize> {
        self.found.iter().find(|place| place.name == name).map(|place| place.function)
    }

    pub fn replace(&self, name: Name, method: &'static Method, datum: usize) -> Option<()> {
        self.found.iter().filter(|place| place.name == name).try_for_each(|place| {
            let &Place { address, function, is_import, .. } = place;
            StandIn { method, function, datum, is_import }.put(self.library, address)
        })
    }

    /// Replaces the functions that take and return blocks. `None` if blocks are taken here, and could not be
    /// seen to come back.
    pub fn replace_pair(
        &self,
        (takes, on_take): (Name, &'static Method),
        (returns, on_return): (Name, &'static Method),
        datum: usize,
    ) -> Option<()> {
        self.replace(returns, on_return, datum)?;
        if self.function(takes).is_some() {
            self.function(returns)?;
        }
        self.replace(takes, on_take, datum)
    }
}

/// The first, in the order of loading. `text` starts with the name, as a C string.
fn definition(text: &[u8]) -> Option<usize> {
    let name = core::ffi::CStr::from_bytes_until_nul(text).ok()?;
    Library::first_where(&mut |library| library.own_symbol(name).is_some())?.own_symbol(name)
}

/// `text` starts with a name, as a C string. Nearly all differ from the pattern in their first bytes.
fn matches(text: &[u8], pattern: Name) -> bool {
    match (text, pattern) {
        ([] | [0, ..], _) => pattern.iter().all(|&byte| byte == b'*'),
        ([_, rest @ ..], [b'*', after @ ..]) => {
            let length = rest.iter().take_while(|&&byte| byte != 0).count() + 1;
            (0..=length).any(|skipped| matches(text.get(skipped..).unwrap_or_default(), after))
        }
        ([byte, rest @ ..], [wanted, after @ ..]) if byte == wanted => matches(rest, after),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_pattern_matches_a_whole_name() {
        assert!(matches(b"_ZN3rmm10_RMM_26_102mr4freeEPv\0next", b"_ZN3rmm*2mr4freeEPv"));
        assert!(matches(b"_ZN3rmm2mr4freeEPv\0", b"_ZN3rmm*2mr4free*"));
        assert!(!matches(b"_ZN3rmm2mr4freeEPvm\0", b"_ZN3rmm*2mr4freeEPv"));
        assert!(!matches(b"_ZN3rmm\x002mr4freeEPv\0", b"_ZN3rmm*2mr4freeEPv"));
    }
}
