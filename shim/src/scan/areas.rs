//! The process's mappings, as the kernel lists them.

use super::reader::Reader;
use crate::arch::page_size;
use crate::loader;
use crate::record::registry::Object;
use crate::store::arena;
use crate::store::scratch::Scratch;
use crate::sys::procfs::{self, Area};
use core::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Nothing,
    Guard,
    Anonymous,
    /// A private mapping of a file.
    Data,
    Shared,
    MainStack,
    /// What `brk` gives.
    Heap,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub what: Use,
    pub writable: bool,
}

pub struct Areas {
    pub spans: Scratch<Span>,
    text: Scratch<u8>,
    reader: Range<usize>,
}

fn use_of(area: &Area) -> Use {
    let named = |prefixes: &[&str]| prefixes.iter().any(|prefix| area.name.starts_with(prefix.as_bytes()));
    match area.access {
        [b'-', b'-', b'-', _] => Use::Guard,
        [b'-', ..] => Use::Nothing,
        [.., b's'] if named(&["/dev/zero", "/memfd:", "[anon_shmem"]) => Use::Shared,
        [.., b's'] => Use::Nothing,
        _ if area.name.is_empty() || named(&["[anon:", "/dev/zero", "/anon_hugepage"]) => Use::Anonymous,
        _ if named(&["[stack]"]) => Use::MainStack,
        _ if named(&["[heap]"]) => Use::Heap,
        _ if named(&["[", "/dev/", "anon_inode:"]) && !named(&["/dev/shm/"]) => Use::Nothing,
        [_, b'-', b'x', _] => Use::Nothing,
        _ => Use::Data,
    }
}

/// One mapping can have parts with different uses.
fn each_span(area: &Area, heap_start: usize, reader: &Reader, mut visit: impl FnMut(Span)) {
    let (Range { start, end }, writable) = (area.range.clone(), area.access[1] == b'w');
    let mut rest = Span { start, end, what: use_of(area), writable };
    // Without address randomisation, older kernels list the end of `.bss` as part of the heap.
    if rest.what == Use::Heap && start < heap_start && heap_start < end {
        visit(Span { end: heap_start, what: Use::Anonymous, ..rest });
        rest.start = heap_start;
    }
    while rest.what == Use::Anonymous
        && writable
        && let Some(guard) = reader.first_guard(rest.start..end)
    {
        if rest.start < guard.start {
            visit(Span { end: guard.start, ..rest });
        }
        visit(Span { start: guard.start, end: guard.end, what: Use::Guard, writable: false });
        rest.start = guard.end;
    }
    if rest.start < end {
        visit(rest);
    }
}

impl Areas {
    pub fn read(reader: &Reader) -> Option<Areas> {
        let mut areas =
            Areas { spans: Scratch::new(), text: Scratch::filled(8192, 0)?, reader: reader.mapping() };
        // The list must not move while it is filled: it would name its own old place.
        let (mut count, heap_start) = (64, procfs::heap_start().unwrap_or(0));
        procfs::each_area(&mut areas.text, |area| each_span(&area, heap_start, reader, |_| count += 1))?;
        areas.spans.reserve(count)?;
        procfs::each_area(&mut areas.text, |area| {
            each_span(&area, heap_start, reader, |span| _ = areas.spans.push(span))
        })?;
        Some(areas)
    }

    /// The first is `[heap]`. The others start at multiples of 64 MiB, with a header.
    pub fn glibc_heaps(&self, reader: &Reader) -> impl Iterator<Item = (usize, usize)> {
        const HEAP: usize = 64 << 20;
        let of = |what| self.spans.iter().filter(move |span| span.what == what && span.writable);
        let starts =
            of(Use::Anonymous).flat_map(|span| (span.start.next_multiple_of(HEAP)..span.end).step_by(HEAP));
        let others = starts.filter_map(|start| {
            let [arena, previous, size, usable] = reader.words(start)?;
            let fits = matches!(arena % HEAP, 32 | 48)
                && previous % HEAP == 0
                && (page_size()..=usable).contains(&size)
                && usable <= HEAP;
            fits.then_some((start, start + usable))
        });
        of(Use::Heap).map(|span| (span.start, span.end)).chain(others)
    }

    /// Those that are the shim's. What it maps later is in no span.
    pub fn own(&self) -> impl Iterator<Item = Range<usize>> {
        [loader::shim_range(), self.spans.mapping(), self.text.mapping(), self.reader.clone()]
            .into_iter()
            .chain(arena::ranges())
    }

    /// The spans that a traced mapping lies in.
    pub fn around(&self, mapping: &Object) -> impl Iterator<Item = &Span> {
        let from_here =
            self.index_of(mapping.key).and_then(|first| self.spans.get(first..)).unwrap_or_default();
        from_here.iter().take_while(|span| span.start < mapping.end())
    }

    /// Whether all of a traced mapping is still there, and none of the shim's has taken its place.
    pub fn has(&self, mapping: &Object) -> bool {
        let end = self
            .around(mapping)
            .fold(mapping.key, |end, span| if span.start <= end { span.end } else { end });
        end >= mapping.end() && !self.own().any(|own| own.start < mapping.end() && mapping.key < own.end)
    }

    pub fn index_of(&self, address: usize) -> Option<usize> {
        let index = self.spans.partition_point(|span| span.end <= address);
        self.spans.get(index).filter(|span| span.start <= address).map(|_| index)
    }
}
