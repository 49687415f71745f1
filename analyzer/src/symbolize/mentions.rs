//! Finds functions in a stripped file by a string that they use.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use memchr::{memchr_iter, memmem};

use super::elf::{Elf, Segment};

/// Linkers make a handful; a damaged table could have the whole file read thousands of times.
const MAX_SEGMENTS: usize = 32;
const LEA: u8 = 0x8d;

pub fn functions_mentioning(elf: &Elf, text: &str) -> Vec<Range<u64>> {
    let mut segments = elf.segments();
    segments.truncate(MAX_SEGMENTS);
    let mut strings: Vec<u64> = segments.iter().flat_map(|segment| occurrences(segment, text)).collect();
    if strings.is_empty() {
        return Vec::new();
    }
    strings.sort_unstable();
    let loads = segments.iter().filter(|segment| segment.executable).flat_map(address_loads);
    let mut uses: Vec<u64> =
        loads.filter(|(_, target)| strings.binary_search(target).is_ok()).map(|(place, _)| place).collect();
    uses.sort_unstable();
    let mut functions = functions_containing(elf, &uses).unwrap_or_default();
    functions.sort_unstable_by_key(|function| function.start);
    functions
}

/// A match need not follow a NUL, because linkers store a string as the tail of a longer one.
fn occurrences(segment: &Segment<'_>, text: &str) -> impl Iterator<Item = u64> {
    let data = if text.is_empty() { &[] } else { segment.data };
    memmem::find_iter(data, text).map(|offset| segment.address.wrapping_add(offset as u64))
}

/// The place and the target of everything that reads as `lea disp32(%rip), %reg`. Instructions
/// aren't decoded, as stray bytes would also have to give a string's exact address.
fn address_loads(code: &Segment<'_>) -> impl Iterator<Item = (u64, u64)> {
    memchr_iter(LEA, code.data).filter_map(|offset| {
        let &[_, operands, a, b, c, d] = code.data[offset..].first_chunk()?;
        let rip_relative = operands & 0b1100_0111 == 0b0000_0101;
        let place = code.address.wrapping_add(offset as u64);
        let target = place.wrapping_add(6).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        rip_relative.then_some((place, target))
    })
}

pub fn functions_containing(elf: &Elf, sorted: &[u64]) -> Option<Vec<Range<u64>>> {
    let data = elf.section(".eh_frame")?;
    let frames = EhFrame::new(&data, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(elf.section_address(".eh_frame")?);
    let mut entries = frames.entries(&bases);
    let mut functions = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let Ok(fde) = partial.parse(EhFrame::cie_from_offset) else { continue };
        let function = fde.initial_address()..fde.end_address();
        let first = sorted.get(sorted.partition_point(|&place| place < function.start));
        if first.is_some_and(|place| function.contains(place)) {
            functions.push(function);
        }
    }
    Some(functions)
}
