//! Where the functions of a stripped file are, and their code.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use gpuleak_format::Processor;

use super::code::Code;
use super::elf::{Elf, Segment};

/// Linkers make a handful; a damaged table could have the whole file read thousands of times.
const MAX_SEGMENTS: usize = 32;

/// What is loaded of a file for a known processor.
pub struct Loaded<'a> {
    processor: Processor,
    pub segments: Vec<Segment<'a>>,
}

impl<'a> Loaded<'a> {
    pub fn of(elf: &'a Elf) -> Option<Self> {
        let mut segments = elf.segments();
        segments.truncate(MAX_SEGMENTS);
        Some(Loaded { processor: elf.processor()?, segments })
    }

    pub fn code(&self, function: &Range<u64>) -> Option<Code<'a>> {
        let bytes = self.segments.iter().filter(|segment| segment.executable).find_map(|segment| {
            let offset = |address: u64| usize::try_from(address.checked_sub(segment.address)?).ok();
            segment.data.get(offset(function.start)?..offset(function.end)?)
        })?;
        Some(Code { processor: self.processor, address: function.start, bytes })
    }
}

/// Those in `.eh_frame`, in order. None overlaps another, so no code is read twice.
pub fn functions(elf: &Elf) -> Option<Vec<Range<u64>>> {
    let data = elf.section(".eh_frame")?;
    let frames = EhFrame::new(&data, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(elf.section_address(".eh_frame")?);
    let mut entries = frames.entries(&bases);
    let mut functions = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let Ok(fde) = partial.parse(EhFrame::cie_from_offset) else { continue };
        functions.extend(Some(fde.initial_address()..fde.end_address()).filter(|range| !range.is_empty()));
    }
    functions.sort_unstable_by_key(|function| function.start);
    functions.dedup_by(|later, earlier| later.start < earlier.end);
    Some(functions)
}
