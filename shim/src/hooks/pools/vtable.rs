//! The virtual functions of a class in a stripped library: finding them and checking them.

use crate::arch::{Reference, references};
use crate::loader::Library;
use crate::sys::text::contains;
use crate::unwind::function_around;

/// One bit for each of a list of texts.
pub type Quotes = u32;

pub struct Vtable<'a> {
    library: &'a Library,
    /// Of the first function. It is what an object starts with.
    address: usize,
    length: usize,
}

fn words(library: &Library, address: usize) -> impl Iterator<Item = usize> {
    let bytes = library.bytes_from(address).unwrap_or_default();
    bytes.as_chunks().0.iter().map(|&word| usize::from_le_bytes(word))
}

fn starts_function(library: &Library, address: usize) -> bool {
    function_around(library, address).is_some_and(|function| function.start == address)
}

impl<'a> Vtable<'a> {
    pub const MOST_SLOTS: usize = 32;

    /// The table of the class with this mangled name, if there is exactly one. A table follows a
    /// zero and the address of a `type_info`, whose second word points to the name.
    pub fn of(library: &'a Library, class: &[u8]) -> Option<Self> {
        let relocated = library.segments(libc::PT_GNU_RELRO).next()?;
        let is_class = |type_info: usize| {
            let name = words(library, type_info).nth(1).and_then(|name| library.bytes_from(name));
            // GCC marks the name of a class that is private to one file.
            let name = name.map(|name| name.strip_prefix(b"*").unwrap_or(name));
            name.and_then(|name| name.strip_prefix(class)).is_some_and(|rest| rest.starts_with(&[0]))
        };
        let is_function =
            |&address: &usize| crate::loader::is_shim(address) || starts_function(library, address);
        let first = relocated.start.next_multiple_of(8);
        let pairs = words(library, first).zip(words(library, first + 8));
        let tables = (first + 16..relocated.end).step_by(8).zip(pairs);
        let mut tables = tables
            .filter(|&(_, (zero, type_info))| {
                zero == 0 && relocated.contains(&type_info) && is_class(type_info)
            })
            .map(|(address, _)| {
                let room = (relocated.end - address) / 8;
                let length = words(library, address).take(room).take_while(is_function).count();
                Vtable { library, address, length }
            })
            .filter(|table| (1..=Self::MOST_SLOTS).contains(&table.length));
        tables.next().filter(|_| tables.next().is_none())
    }

    pub fn slots(&self) -> impl Iterator<Item = usize> {
        words(self.library, self.address).take(self.length)
    }

    pub fn place(&self, slot: usize) -> usize {
        self.address + 8 * slot
    }

    /// Which of `texts` are in strings that the function refers to, or one that it calls. A compiler
    /// moves the code that throws to a part of its own, so a jump from either is followed too.
    pub fn quotes(&self, function: usize, texts: &[&[u8]]) -> Quotes {
        self.quotes_within(function, texts, 2)
    }

    fn quotes_within(&self, address: usize, texts: &[&[u8]], hops: u32) -> Quotes {
        const LONGEST: usize = 256;
        let Some(function) = function_around(self.library, address) else { return 0 };
        let code = self.library.bytes_from(function.start).and_then(|code| code.get(..function.len()));
        let each = references(code.unwrap_or_default(), function.start).map(|reference| match reference {
            Reference::Address(string) => {
                let bytes = self.library.bytes_from(string).unwrap_or_default();
                let bytes = bytes.get(..LONGEST).unwrap_or(bytes);
                let string = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
                texts.iter().rev().fold(0, |quotes, text| quotes << 1 | u32::from(contains(string, text)))
            }
            Reference::Call(target) if hops == 2 && starts_function(self.library, target) => {
                self.quotes_within(target, texts, 1)
            }
            Reference::Jump(target) if hops != 0 && !function.contains(&target) => {
                self.quotes_within(target, texts, hops - 1)
            }
            _ => 0,
        });
        each.fold(0, |all, quotes| all | quotes)
    }
}
