//! Reads the rule for a call from `.eh_frame`, where a function is a program that makes rows.

use crate::arch::{MOST_SAVED, Rule, VENDOR};
use crate::loader::Library;
use crate::store::arena::SPARSE;
use crate::sys::slow_path;
use core::ops::Range;
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};

/// A function with fewer rows is quick to read again.
const MANY_ROWS: usize = 32;
const KEPT_ROWS: usize = 128;

/// Room for gimli's work that is neither on the heap nor on the thread's stack.
struct Storage;

impl gimli::UnwindContextStorage<usize> for Storage {
    type Rules = [(gimli::Register, gimli::RegisterRule<usize>); MOST_SAVED];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 4];
}

/// One thread's means of reading rules.
pub struct Context {
    room: gimli::UnwindContext<usize, Storage>,
    /// The end and the packed rule of some consecutive rows, from `start` on. A framework's constructors have
    /// thousands, and are run from front to back.
    rows: &'static mut [[u64; 2]; KEPT_ROWS],
    length: usize,
    start: u64,
    /// It changes when a library is unloaded.
    generation: u64,
    /// The library that was asked for last, its code, and the generation then.
    latest: Option<(Library, Range<usize>, u64)>,
}

impl Context {
    pub fn new() -> Option<&'static mut Self> {
        let rows = SPARSE.zeroed()?;
        SPARSE.put(Context {
            room: gimli::UnwindContext::new_in(),
            rows,
            length: 0,
            start: 0,
            generation: 0,
            latest: None,
        })
    }

    /// The one that has this code, which a thread is running. Finding another takes a system call.
    pub fn library(&mut self, address: usize) -> Option<Library> {
        let generation = slow_path::generation();
        match &self.latest {
            Some((library, code, then)) if *then == generation && code.contains(&address) => Some(*library),
            _ => Library::holding(address)
                .inspect(|library| self.latest = Some((*library, library.range_of(libc::PF_X), generation))),
        }
    }

    fn kept(&self, call: u64) -> Option<Rule> {
        let rows = self
            .rows
            .get(..self.length)
            .filter(|_| self.generation == slow_path::generation() && call >= self.start)?;
        rows.get(rows.partition_point(|&[end, _]| end <= call)).map(|&[_, rule]| Rule::unpack(rule))
    }

    pub fn rule(&mut self, library: &Library, call: u64) -> Option<Rule> {
        self.kept(call).or_else(|| self.read(library, call))
    }

    fn read(&mut self, library: &Library, call: u64) -> Option<Rule> {
        let (frames, bases, function) = describe(library, call)?;
        let Some(function) = function else { return Some(Rule::Unsupported) };
        if function.is_signal_trampoline() {
            return Some(Rule::Signal);
        }
        let rule_of = |row: &gimli::UnwindTableRow<usize, Storage>| {
            Rule::from_row(row, |expression| Some(expression.get(&frames).ok()?.0.slice()))
                .unwrap_or(Rule::Unsupported)
        };
        let Ok(mut table) = function.rows(&frames, &bases, &mut self.room) else {
            return Some(Rule::Unsupported);
        };
        let mut passed = 0;
        let (rule, mut end) = loop {
            match table.next_row() {
                Ok(Some(row)) if row.contains(call) => break (rule_of(row), row.end_address()),
                Ok(Some(_)) => passed += 1,
                _ => return Some(Rule::Unsupported),
            }
        };
        if passed >= MANY_ROWS {
            (self.start, self.generation, self.length) = (call, slow_path::generation(), 1);
            self.rows[0] = [end, rule.pack()];
            for kept in self.rows.iter_mut().take(passed).skip(1) {
                match table.next_row() {
                    Ok(Some(row)) if row.start_address() == end && row.end_address() >= end => {
                        end = row.end_address();
                        (*kept, self.length) = ([end, rule_of(row).pack()], self.length + 1);
                    }
                    _ => break,
                }
            }
        }
        Some(rule)
    }
}

type Section<'a> = EhFrame<gimli::EndianSlice<'a, NativeEndian>>;
type Description<'a> = gimli::FrameDescriptionEntry<gimli::EndianSlice<'a, NativeEndian>>;

/// The description of the function around `address`. The inner `None` means that the library has
/// no index to search.
fn describe(
    library: &Library,
    address: u64,
) -> Option<(Section<'_>, BaseAddresses, Option<Description<'_>>)> {
    let index = library.segments(libc::PT_GNU_EH_FRAME).next()?.start;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index as u64);
    let index = EhFrameHdr::new(library.bytes_from(index)?, NativeEndian).parse(&bases, 8).ok()?;
    let start = index.eh_frame_ptr().direct().ok()?;
    let mut frames = EhFrame::new(library.bytes_from(start as usize)?, NativeEndian);
    frames.set_vendor(VENDOR);
    let bases = bases.set_eh_frame(start);
    let found =
        index.table().map(|table| table.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset));
    Some((frames, bases, found.transpose().ok()?))
}

/// The code of the function around `address`. A stripped library still tells this.
#[inline(never)]
pub fn function_around(library: &Library, address: usize) -> Option<Range<usize>> {
    let function = describe(library, address as u64)?.2?;
    Some(function.initial_address() as usize..function.end_address() as usize)
}
