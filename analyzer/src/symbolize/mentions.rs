//! Finds functions in a stripped file by a string that they use.

use std::ops::Range;

use memchr::memmem;

use super::elf::{Elf, Segment};
use super::functions::{Loaded, functions};

pub fn functions_mentioning(elf: &Elf, text: &str) -> Option<Vec<Range<u64>>> {
    let loaded = Loaded::of(elf)?;
    let mut strings: Vec<u64> =
        loaded.segments.iter().flat_map(|segment| occurrences(segment, text)).collect();
    if strings.is_empty() {
        return None;
    }
    strings.sort_unstable();
    let mut functions = functions(elf)?;
    functions.retain(|function| loaded.code(function).is_some_and(|code| code.takes_address(&strings)));
    Some(functions)
}

/// A match need not follow a NUL, because linkers store a string as the tail of a longer one.
fn occurrences(segment: &Segment<'_>, text: &str) -> impl Iterator<Item = u64> {
    let data = if text.is_empty() { &[] } else { segment.data };
    memmem::find_iter(data, text).map(|offset| segment.address.wrapping_add(offset as u64))
}
