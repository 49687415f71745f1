//! Where the search starts: all of the process's memory, less what owns nothing.
//!
//! Starting from all of it means that memory which no hook saw, such as a runtime's own heap, can't
//! cause a false leak. Left out are the shim's memory, the allocator's, the driver's, the blocks
//! themselves, and the dead parts of stacks.

use super::graph::Graph;
use super::reader::{Pages, Reader};
use super::world::World;
use crate::arch::{PAGE, THREAD_ID_OFFSET};
use crate::ledger::{Ledger, Object, Space};
use crate::record::{Image, blocks};
use crate::store::arena;
use crate::store::scratch::Scratch;
use crate::sys::procfs::{self, Area};
use crate::unwind::modules::Role;
use crate::{loader, settings};
use core::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Data segments, and mappings that weren't traced.
    Memory,
    /// The stack and the thread-local storage of the thread with this id.
    Thread(u32),
    /// A traced mapping, by its node.
    Mapping(usize),
}

#[derive(Clone, Copy)]
pub struct Root {
    pub start: usize,
    pub end: usize,
    pub pages: Pages,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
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
struct Span {
    start: usize,
    end: usize,
    what: Use,
    writable: bool,
}

/// The process's mappings.
pub struct Areas {
    spans: Scratch<Span>,
    text: Scratch<u8>,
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
    pub fn read() -> Option<Areas> {
        let mut areas = Areas { spans: Scratch::new(), text: Scratch::filled(8192, 0)? };
        // The list must not move while it is filled: it would name its own old place.
        let mut count = 64;
        procfs::each_area(&mut areas.text, |_| count += 1)?;
        areas.spans.reserve(count)?;
        procfs::each_area(&mut areas.text, |area| {
            areas.spans.push(Span {
                start: area.range.start,
                end: area.range.end,
                what: use_of(&area),
                writable: area.access[1] == b'w',
            });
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

    fn index_of(&self, address: usize) -> Option<usize> {
        let index = self.spans.partition_point(|span| span.end <= address);
        self.spans.get(index).filter(|span| span.start <= address).map(|_| index)
    }
}

struct Finder<'a> {
    areas: &'a Areas,
    reader: &'a Reader,
    roots: Scratch<Root>,
    /// What is no root, or has been listed already.
    covered: Scratch<(usize, usize)>,
}

pub fn find(
    image: &Image,
    ledger: &Ledger,
    world: &World,
    graph: &Graph,
    areas: &Areas,
    reader: &Reader,
) -> Option<Scratch<Root>> {
    let mut finder = Finder { areas, reader, roots: Scratch::new(), covered: Scratch::new() };
    let own = [loader::shim_range(), areas.spans.mapping(), areas.text.mapping(), reader.mapping()];
    let driver = image
        .unwinder
        .modules
        .loaded()
        .filter(|module| module.role == Role::Driver)
        .map(|module| module.range.clone());
    let allocator = &image.real.allocator;
    for range in own.into_iter().chain(arena::ranges()).chain(driver).chain([allocator.dedicated.clone()]) {
        finder.cover(range)?;
    }
    for object in ledger.objects(Space::Memory).chain(ledger.objects(Space::Mapping)) {
        finder.cover(object.key..object.end())?;
    }
    for mapping in ledger.objects(Space::Mapping).filter(|mapping| !mapping.stamp.is_opaque()) {
        let source = Source::Mapping(graph.object_at(Space::Mapping, mapping.key)?);
        finder.roots.push(Root { start: mapping.key, end: mapping.end(), pages: Pages::Used, source })?;
    }
    finder.stacks(image, ledger, world)?;
    if allocator.is_glibc { finder.glibc_heaps(graph) } else { finder.other_heaps(graph) }?;
    finder.the_rest()?;
    Some(finder.roots)
}

impl Finder<'_> {
    fn cover(&mut self, range: Range<usize>) -> Option<()> {
        self.covered.push((range.start, range.end))
    }

    fn stacks(&mut self, image: &Image, ledger: &Ledger, world: &World) -> Option<()> {
        let mut pointers = Scratch::new();
        pointers.extend(world.threads().map(|(thread, view)| (thread, view.live_stack())))?;
        // A thread that is on another stack (a coroutine's, a signal's) may be using all of its own.
        let live_part = |thread: u32, stack: &Range<usize>| {
            let (_, pointer) = pointers.iter().find(|&&(id, _)| id == thread)?;
            Some(pointer.filter(|pointer| stack.contains(pointer)).unwrap_or(stack.start))
        };
        for span in self.areas.spans.iter().filter(|span| span.what == Use::MainStack) {
            let start =
                live_part(image.pid, &(span.start..span.end)).unwrap_or(settings::arguments_address());
            // In a child forked by another thread, this is the stack of a thread that is gone.
            self.roots.push(Root {
                start,
                end: span.end,
                pages: Pages::Used,
                source: Source::Thread(image.pid),
            })?;
        }
        for thread in ledger.objects(Space::Thread) {
            let Some((stack, id)) = self.stack_of(&thread) else { continue };
            self.cover(stack.clone())?;
            if let Some(start) = live_part(id, &stack).filter(|_| thread.readable) {
                self.roots.push(Root {
                    start,
                    end: stack.end,
                    pages: Pages::Used,
                    source: Source::Thread(id),
                })?;
            }
        }
        Some(())
    }

    /// The stack that glibc mapped for a thread, if that is still there, and the thread's id.
    fn stack_of(&self, thread: &Object) -> Option<(Range<usize>, u32)> {
        let id = thread_id(self.reader, thread.key).filter(|_| thread.extent != 0)?;
        let top = control_block(thread.key).end;
        let index = self.areas.index_of(thread.key)?;
        let (span, below) = (self.areas.spans.get(index)?, self.areas.spans.get(index.wrapping_sub(1)));
        // glibc reuses a stack of up to four times the size that was asked for.
        let guarded = below.is_some_and(|below| below.what == Use::Guard && below.end == span.start);
        let whole = guarded && top - span.start <= 4 * thread.extent;
        Some((if whole { span.start } else { top.saturating_sub(thread.extent).max(span.start) }..top, id))
    }

    /// A very large block of glibc's has a mapping of its own.
    fn glibc_heaps(&mut self, graph: &Graph) -> Option<()> {
        self.covered.extend(self.areas.glibc_heaps(self.reader))?;
        // Smaller blocks are in the heaps, unless `brk` failed. Runs of them are covered as one.
        for run in graph.blocks().chunk_by(|a, b| b.start.saturating_sub(a.start + a.extent) < PAGE) {
            let (first, last) = (run.first()?, run.last()?);
            self.cover(first.start..last.start + last.extent)?;
        }
        Some(())
    }

    /// Another allocator's mappings are in the ledger, unless it made them by raw system calls.
    /// Then what gives them away is that blocks have been there.
    fn other_heaps(&mut self, graph: &Graph) -> Option<()> {
        for span in self.areas.spans.iter().filter(|span| span.what == Use::Anonymous && span.writable) {
            let inside =
                span.start.next_multiple_of(blocks::REGION)..span.end / blocks::REGION * blocks::REGION;
            for start in inside.step_by(blocks::REGION).filter(|&start| blocks::region_was_used(start)) {
                self.cover(start..start + blocks::REGION)?;
            }
        }
        self.glibc_heaps(graph)
    }

    fn the_rest(&mut self) -> Option<()> {
        self.covered.sort_unstable();
        let (mut covered, mut covered_to) = (self.covered.iter().peekable(), 0);
        for span in self.areas.spans.iter() {
            // What is read-only now may have been written before, but is worth reading only then.
            let pages = match span.what {
                _ if !span.writable && !self.reader.knows_pages() => continue,
                Use::Anonymous | Use::Data => Pages::Private,
                Use::Shared => Pages::Used,
                _ => continue,
            };
            let mut start = span.start.max(covered_to);
            while start < span.end {
                let next = covered.next_if(|&&(from, _)| from < span.end);
                let end = next.map_or(span.end, |&(from, _)| from);
                if start < end {
                    self.roots.push(Root { start, end, pages, source: Source::Memory })?;
                }
                covered_to = covered_to.max(next.map_or(span.end, |&(_, to)| to));
                start = start.max(covered_to);
            }
        }
        Some(())
    }
}

/// A thread's control block ends its stack's mapping.
pub fn control_block(thread: usize) -> Range<usize> {
    thread..thread.saturating_add(2048).next_multiple_of(PAGE)
}

/// The id in the control block at `thread`, if one is there. It is 0 or -1 once the thread has ended.
pub fn thread_id(reader: &Reader, thread: usize) -> Option<u32> {
    let [own_address, _, again] = reader.words(thread)?;
    let [id] = reader.words(thread.wrapping_add(THREAD_ID_OFFSET))?;
    (own_address == thread && again == thread).then_some(id as u32)
}
