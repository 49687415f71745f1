//! The check for pointers: which blocks and objects the program can still reach.
//!
//! It stops the other threads ([`world`]), lists what is outstanding ([`graph`]), and follows every
//! word that looks like a pointer from the [`roots`] on ([`marking`]). A stopped thread may hold any
//! lock, so nothing here calls into libc.

mod areas;
mod cpython;
pub mod device;
mod findings;
mod footprint;
mod graph;
mod holders;
pub mod last;
mod links;
mod malloc_free;
mod marking;
mod pools;
mod pymalloc;
mod reader;
mod roots;
mod signal_room;
mod starts;
mod word_filter;
mod world;
mod written;

use crate::arch::{Registers, on_stack};
use crate::record::registry::{Object, Registry, Space};
use crate::record::rising::Riser;
use crate::record::{Gauge, Image, Recorder, reading_all_tables};
use crate::store::arena::SPARSE;
use crate::store::scratch::Scratch;
use crate::sys::signal::{Mask, bit};
use device::{Snapshot, Survey};
use findings::{Holders, Unconfirmed};
use footprint::Footprint;
use gpuleak_format::ScanKind;
use graph::{Graph, Mark};
use holders::Extent;
use marking::Marking;
use once_cell::race::OnceNonZeroUsize;
use reader::Reader;
use world::World;
use written::Written;

pub use signal_room::{expect_coroutine, publish_signal_room, room_for_signal, running_threads_have_room};
pub use world::wait_if_asked;

/// Leaves the other threads stopped.
pub fn at_exit(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    scan_all(recorder, registers, ScanKind::Exit, |_, world| core::mem::forget(world))
}

pub fn on_request(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    recorder.measure_resident();
    scan_all(recorder, registers, ScanKind::Requested, |_, _| ())
}

pub fn at_end_of_work(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    scan_all(recorder, registers, ScanKind::EndOfWork, |_, _| ())
}

/// Looks for what holds a rising site, and says whether that took all objects.
pub fn for_holders(recorder: &mut Recorder, registers: Registers, riser: Riser) -> Option<bool> {
    let extent = Extent::UntilFound(riser);
    let search = |image: &Image, registry: &mut Registry, _world| holders::search(image, registry, extent);
    stopped(recorder, registers, ScanKind::Requested, |_| true, search)
}

fn scan_all(
    recorder: &mut Recorder,
    registers: Registers,
    kind: ScanKind,
    finish: fn(&Image, World),
) -> Option<()> {
    let (malloc_free, footprint) = stopped(
        recorder,
        registers,
        kind,
        |_| true,
        |image, registry, world| {
            let at_exit = device::AT_EXIT.try_lock();
            let snapshot = at_exit.as_deref().and_then(Option::as_ref);
            let is_brief = kind != ScanKind::Requested && Written::is_worth_finding(image);
            let brief = is_brief.then(|| mark_within(image, registry, &world, snapshot, true)).flatten();
            let brief = brief.filter(|marked| written::settles(image, &marked.graph));
            let is_whole = brief.is_none();
            let result = brief.or_else(|| mark(image, registry, &world, snapshot)).and_then(|marked| {
                // A later scan replaces any other.
                if matches!(kind, ScanKind::Exit | ScanKind::Signal | ScanKind::Exec) {
                    marked.note_unread_device(image, snapshot);
                }
                findings::write(image, registry, &marked.graph, &marked.holders, &world, kind, 0)?
                    .confirm(image)?;
                Some(if is_whole { marked.measure(image, registry) } else { (None, None) })
            });
            if let Some(extent) = Extent::with_scan(image, kind) {
                holders::search(image, registry, extent);
            }
            finish(image, world);
            result
        },
    )?;
    if let Some(Footprint { overhead, untouched }) = footprint {
        recorder.set_gauge(Gauge::Overhead, overhead)?;
        recorder.set_gauge(Gauge::Untouched, untouched)?;
    }
    malloc_free.map_or(Some(()), |bytes| recorder.set_gauge(Gauge::MallocFree, bytes))
}

/// Whether a context has objects that can be lost. Without one, whether any CUDA object can.
fn can_lose(registry: &Registry, context: Option<u32>) -> bool {
    graph::losable_gpu_objects(registry).any(|object| context.is_none_or(|context| object.context == context))
}

/// What to read of device memory, if the host's leaves something of the GPU's unreached. `None` also
/// if `context` has nothing to lose.
pub fn survey_device(recorder: &mut Recorder, registers: Registers, context: Option<u32>) -> Option<Survey> {
    let needed = |registry: &Registry| can_lose(registry, context);
    stopped(recorder, registers, ScanKind::Teardown, needed, |image, registry, world| {
        let graph = mark(image, registry, &world, None)?.graph;
        device::any_unreached(image, &graph)
            .then(|| Survey::new(image, registry, &graph).unwrap_or_else(Survey::empty))
    })
}

/// Finds which of a CUDA context's objects are lost, before it takes them all along.
pub fn before_teardown(
    recorder: &mut Recorder,
    registers: Registers,
    context: u32,
    snapshot: &Snapshot,
) -> Option<Unconfirmed> {
    let needed = |registry: &Registry| can_lose(registry, Some(context));
    stopped(recorder, registers, ScanKind::Teardown, needed, |image, registry, world| {
        let marked = mark(image, registry, &world, Some(snapshot))?;
        marked.note_unread_device(image, Some(snapshot));
        findings::write(image, registry, &marked.graph, &marked.holders, &world, ScanKind::Teardown, context)
    })
}

/// Makes the CUDA objects that are reachable now safe from being found lost later.
pub fn settle_gpu_objects(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    let needed = |registry: &Registry| can_lose(registry, None);
    stopped(recorder, registers, ScanKind::Teardown, needed, |image, registry, world| {
        let at_exit = device::AT_EXIT.try_lock();
        let graph = mark(image, registry, &world, at_exit.as_deref().and_then(Option::as_ref))?.graph;
        for node in graph.nodes.iter().filter(|node| node.mark == Mark::Reachable) {
            let pooled = |space| {
                matches!(space, Space::Chunk | Space::PoolBlock)
                    && registry.get(space, node.start).is_some_and(|object| object.context != 0)
            };
            if let Some(space) = node.space.filter(|&space| graph::OF_GPU.contains(&space) || pooled(space)) {
                registry.replace(
                    space,
                    Object { stamp: node.stamp.exempt(), ..registry.get(space, node.start)? },
                );
            }
        }
        Some(())
    })
}

/// If it is `needed`, stops the other threads and runs `scan`, as the only one in the process and
/// on a stack of its own: the thread's may be tiny.
fn stopped<T>(
    recorder: &mut Recorder,
    registers: Registers,
    kind: ScanKind,
    needed: impl FnOnce(&Registry) -> bool,
    scan: impl FnOnce(&Image, &mut Registry, World) -> Option<T>,
) -> Option<T> {
    const STACK_BYTES: usize = 128 << 10;
    static STACK: OnceNonZeroUsize = OnceNonZeroUsize::new();
    let image = recorder.image;
    // Until this ends, no thread takes on a filter that would kill it for returning from the handler.
    let _span = crate::sys::sandbox::Span::begin();
    crate::sys::sandbox::permits_scan().then_some(())?;
    let bottom =
        STACK.get_or_try_init(|| SPARSE.take(STACK_BYTES, 16).map(|stack| stack.addr()).ok_or(())).ok()?;
    recorder.check_descriptors();
    recorder.with_registry(|locked| {
        needed(locked.up_to_date()?).then_some(())?;
        let _mask = Some(Mask::set(!(bit(libc::SIGSEGV) | bit(libc::SIGBUS)))).filter(Mask::is_changed)?;
        let (mut scan, mut result) = (Some(scan), None);
        let mut stop_and_scan = || {
            let goes_on = !matches!(kind, ScanKind::Exit | ScanKind::Signal);
            let world = World::stop(image, registers, goes_on);
            // The others went on freeing things until they stopped.
            let run = || result = world.and_then(|world| scan.take()?(image, locked.up_to_date()?, world));
            if goes_on && kind != ScanKind::Exec { reading_all_tables(run) } else { run() }
        };
        // SAFETY: only the thread that has the registry uses this stack.
        unsafe { on_stack(bottom.get() + STACK_BYTES, &mut stop_and_scan) };
        result
    })
}

struct Marked {
    graph: Graph,
    holders: Holders,
    areas: areas::Areas,
    reader: Reader,
    /// Some device memory was reached whose contents are not known.
    unread_device: bool,
}

impl Marked {
    fn note_unread_device(&self, image: &Image, snapshot: Option<&Snapshot>) {
        if self.unread_device && device::any_unreached(image, &self.graph) {
            image.trace.note(Snapshot::shortfall(snapshot), b"");
        }
    }

    /// What `malloc` holds free, and what the blocks take.
    fn measure(self, image: &Image, registry: &Registry) -> (Option<u64>, Option<Footprint>) {
        let Marked { graph, areas, mut reader, .. } = self;
        if !reader.knows_pages() {
            return (None, None);
        }
        let mut heaps = Scratch::new();
        let listed = heaps.extend(areas.glibc_heaps(&reader)).filter(|()| image.real.allocator.is_glibc);
        let malloc_free = listed.map(|()| malloc_free::free_in(&heaps, &graph, &mut reader));
        (malloc_free, footprint::measure(image, registry, &graph, &areas, &mut reader))
    }
}

fn mark(image: &Image, registry: &Registry, world: &World, device: Option<&Snapshot>) -> Option<Marked> {
    mark_within(image, registry, world, device, false)
}

fn mark_within(
    image: &Image,
    registry: &Registry,
    world: &World,
    device: Option<&Snapshot>,
    only_written: bool,
) -> Option<Marked> {
    let mut reader = Reader::new()?;
    // The list of mappings comes first, so that it has as few as possible of the scan's own.
    let areas = areas::Areas::read(&reader)?;
    let written = if only_written { Some(Written::find(&areas, &mut reader)?) } else { None };
    let mut graph = Graph::in_part(image, registry, |mapping| areas.has(mapping), written.as_ref())?;
    let roots = roots::find(image, registry, world, &graph, &areas, &reader)?;
    let marking = Marking::new(image, registry, &mut graph, &mut reader, device, written.as_ref())?;
    let (holders, unread_device) = marking.run(&roots, world)?;
    Some(Marked { graph, holders, areas, reader, unread_device })
}
