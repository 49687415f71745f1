//! The process's mappings, as the kernel lists them.

use super::reader::Reader;
use crate::arch::PAGE;
use crate::ledger::Object;
use crate::loader;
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

impl Areas {
    pub fn read(reader: &Reader) -> Option<Areas> {
        let mut areas =
            Areas { spans: Scratch::new(), text: Scratch::filled(8192, 0)?, reader: reader.mapping() };
        // The list must not move while it is filled: it would name its own old place.
        let mut count = 64;
        procfs::each_area(&mut areas.text, |_| count += 1)?;
        areas.spans.reserve(count)?;
        let heap_start = procfs::heap_start().unwrap_or(0);
        procfs::each_area(&mut areas.text, |area| {
            let mut span = Span {
                start: area.range.start,
                end: area.range.end,
                what: use_of(&area),
                writable: area.access[1] == b'w',
            };
            // Without address randomisation, older kernels list the end of `.bss` as part of the heap.
            if span.what == Use::Heap && span.start < heap_start && heap_start < span.end {
                areas.spans.push(Span { end: heap_start, what: Use::Anonymous, ..span });
                span.start = heap_start;
            }
            areas.spans.push(span);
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
                && (PAGE..=usable).contains(&size)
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
