//! Where the search starts: all of the process's memory, less what owns nothing.
//!
//! Starting from all of it means that memory which no hook saw, such as a runtime's own heap, can't
//! cause a false leak. Left out are the shim's memory, the allocator's, the driver's, the blocks
//! themselves, and the dead parts of stacks.

use super::areas::{Areas, Use};
use super::graph::Graph;
use super::reader::{Pages, Reader};
use super::world::World;
use crate::arch::{THREAD_ALIGNMENT, THREAD_ID_OFFSET, THREAD_SELF_POINTERS, bytes_above_thread, page_size};
use crate::loader::{self, Library};
use crate::record::registry::{Object, Registry, Space};
use crate::record::{Image, Stamp, blocks};
use crate::store::scratch::Scratch;
use crate::store::signal_stack;
use crate::unwind::modules::Role;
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

struct Finder<'a> {
    areas: &'a Areas,
    reader: &'a Reader,
    roots: Scratch<Root>,
    /// What is no root, or has been listed already.
    covered: Scratch<(usize, usize)>,
}

pub fn find(
    image: &Image,
    registry: &Registry,
    world: &World,
    graph: &Graph,
    areas: &Areas,
    reader: &Reader,
) -> Option<Scratch<Root>> {
    let mut finder = Finder { areas, reader, roots: Scratch::new(), covered: Scratch::new() };
    let driver = image
        .unwinder
        .modules
        .loaded()
        .filter(|module| module.role == Role::Driver)
        .map(|module| module.range.clone());
    let allocator = &image.real.allocator;
    for range in areas.own().chain(driver).chain([allocator.dedicated.clone()]) {
        finder.cover(range)?;
    }
    if world.partly_seen() == 0 {
        loader::list::each_library(|library| _ = finder.cover_before_data(&library));
    }
    for object in registry.objects(Space::Memory) {
        finder.cover(object.key..object.end())?;
    }
    for mapping in registry.objects(Space::Mapping) {
        let node = graph.object_at(Space::Mapping, mapping.key);
        if node.is_some() || mapping.stamp.is_opaque() {
            finder.cover(mapping.key..mapping.end())?;
        }
        if let Some(source) = node.filter(|_| !mapping.stamp.is_opaque()).map(Source::Mapping) {
            for span in areas.around(&mapping).filter(|span| span.what != Use::Guard) {
                let (start, end) = (span.start.max(mapping.key), span.end.min(mapping.end()));
                finder.roots.push(Root { start, end, pages: Pages::Used, source })?;
            }
        }
    }
    for (thread, [start, end]) in world.blocks_on_the_move() {
        finder.roots.push(Root { start, end, pages: Pages::Used, source: Source::Thread(thread) })?;
    }
    finder.stacks(image, registry, world)?;
    if allocator.is_glibc { finder.glibc_heaps(graph) } else { finder.other_heaps(graph) }?;
    finder.the_rest(allocator.bypassed)?;
    Some(finder.roots)
}

impl Finder<'_> {
    fn cover(&mut self, range: Range<usize>) -> Option<()> {
        self.covered.push((range.start, range.end))
    }

    /// The page on which a library's data begins also has the file's bytes before that. Those are often unwind
    /// tables, in which many words look like addresses.
    fn cover_before_data(&mut self, library: &Library) -> Option<()> {
        let start = library.writable_segments().map(|segment| segment.start).min()?;
        self.cover(start / page_size() * page_size()..start)
    }

    fn stacks(&mut self, image: &Image, registry: &Registry, world: &World) -> Option<()> {
        let mut pointers = Scratch::new();
        pointers.extend(world.threads().map(|(thread, view)| (thread, view.live_stack())))?;
        // A thread that is on another stack (a coroutine's, a signal's) may be using all of its own.
        let live_part = |thread: u32, stack: &Range<usize>| {
            let (_, pointer) = pointers.iter().find(|&&(id, _)| id == thread)?;
            Some(pointer.filter(|pointer| stack.contains(pointer)).unwrap_or(stack.start))
        };
        // A handler of the program's may be running on a stack of the shim's.
        for &(thread, pointer) in pointers.iter() {
            if let Some((start, stack)) = pointer.zip(pointer.and_then(signal_stack::around)) {
                let source = Source::Thread(thread);
                self.roots.push(Root { start, end: stack.end, pages: Pages::Used, source })?;
            }
        }
        for span in self.areas.spans.iter().filter(|span| span.what == Use::MainStack) {
            let start = live_part(image.pid, &(span.start..span.end))
                .unwrap_or(crate::sys::task::arguments_address());
            // In a child forked by another thread, this is the stack of a thread that is gone.
            self.roots.push(Root {
                start,
                end: span.end,
                pages: Pages::Used,
                source: Source::Thread(image.pid),
            })?;
        }
        for thread in
            registry.objects(Space::Thread).chain(untraced_threads(self.areas, self.reader, registry))
        {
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
        let top = thread.key.saturating_add(bytes_above_thread()).next_multiple_of(page_size());
        let index = self.areas.index_of(thread.key)?;
        let (span, below) = (self.areas.spans.get(index)?, self.areas.spans.get(index.wrapping_sub(1)));
        // glibc reuses a stack of up to four times the size that was asked for.
        let guarded = below.is_some_and(|below| below.what == Use::Guard && below.end == span.start);
        let whole = guarded && top - span.start <= 4 * thread.extent;
        Some((if whole { span.start } else { top.saturating_sub(thread.extent).max(span.start) }..top, id))
    }

    /// A very large block of glibc's has a mapping of its own.
    fn glibc_heaps(&mut self, graph: &Graph) -> Option<()> {
        let is_brk = |start| {
            self.areas
                .index_of(start)
                .and_then(|index| self.areas.spans.get(index))
                .is_some_and(|span| span.what == Use::Heap)
        };
        self.covered.extend(self.areas.glibc_heaps(self.reader).filter(|&(start, _)| !is_brk(start)))?;
        // Smaller blocks are in the heaps, unless `brk` failed. Runs of them are covered as one.
        for run in graph.blocks().chunk_by(|a, b| b.start.saturating_sub(a.start + a.extent) < page_size()) {
            let (first, last) = (run.first()?, run.last()?);
            self.cover(first.start..last.start + last.extent)?;
        }
        Some(())
    }

    /// Another allocator's mappings are in the registry, unless it made them by raw system calls.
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

    /// With an allocator whose blocks are not seen, its heap may hold anything.
    fn the_rest(&mut self, with_heap: bool) -> Option<()> {
        self.covered.sort_unstable();
        let (mut covered, mut covered_to) = (self.covered.iter().peekable(), 0);
        for span in self.areas.spans.iter() {
            // What is read-only now may have been written before, but is worth reading only then.
            let pages = match span.what {
                _ if !span.writable && !self.reader.knows_pages() => continue,
                Use::Anonymous | Use::Data => Pages::Private,
                Use::Shared => Pages::Used,
                Use::Heap if with_heap => Pages::Private,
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

/// Those that libc started by itself, as for `thrd_create` and timers: a control block at the top of
/// a mapping with a guard below it.
fn untraced_threads(areas: &Areas, reader: &Reader, registry: &Registry) -> impl Iterator<Item = Object> {
    let pairs = areas.spans.iter().zip(areas.spans.iter().skip(1));
    let guarded = pairs.filter(|(guard, span)| {
        guard.what == Use::Guard && guard.end == span.start && span.what == Use::Anonymous
    });
    let places = |end: usize| {
        let last = end.saturating_sub(bytes_above_thread()) / THREAD_ALIGNMENT * THREAD_ALIGNMENT;
        last.saturating_sub(2048)..=last
    };
    let known = move |end: usize| {
        registry
            .space(Space::Thread)
            .at_or_after(*places(end).start())
            .is_some_and(|(key, thread)| key < end && thread.extent != 0)
    };
    guarded
        .filter(move |(_, span)| {
            !known(span.end)
                && registry
                    .first_from(Space::Mapping, span.start)
                    .is_none_or(|mapping| mapping.key >= span.end)
        })
        .filter_map(move |(_, span)| {
            let key =
                places(span.end).step_by(THREAD_ALIGNMENT).find(|&key| thread_id(reader, key).is_some())?;
            Some(Object {
                readable: true,
                ..Object::new(key, (span.end - span.start) as u64, Stamp::UNCOUNTED)
            })
        })
}

/// The id in the control block at `thread`, if one is there. It is 0 or -1 once the thread has ended.
pub fn thread_id(reader: &Reader, thread: usize) -> Option<u32> {
    let [id] = reader.words(thread.wrapping_add(THREAD_ID_OFFSET))?;
    let points =
        |[at, to]: [usize; 2]| reader.words(thread.wrapping_add(at)) == Some([thread.wrapping_add(to)]);
    THREAD_SELF_POINTERS.into_iter().all(points).then_some(id as u32)
}
