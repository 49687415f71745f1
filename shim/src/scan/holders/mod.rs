//! The search for the Python variables that hold each site's blocks.
//!
//! It goes breadth first from the [`roots`] through the objects, and from those on through native
//! blocks ([`walk`]). The user's variables come first, so a block that both they and a library lead
//! to is named by theirs. Then [`cycles`] tells garbage from objects that something unseen holds,
//! and [`summary`] writes one path for each site.

mod budget;
mod cycles;
mod frontier;
mod modules;
mod paths;
mod roots;
mod summary;
mod tree;
mod walk;

use super::areas::Areas;
use super::cpython::Heap;
use super::graph::Graph;
use super::reader::Reader;
use crate::record::Image;
use crate::record::registry::Registry;
use crate::record::rising::Riser;
use gpuleak_format::{ScanKind, Search};
use modules::Modules;
use roots::Roots;
use tree::Origin;
use walk::Walk;

/// How long the program may be kept waiting, in nanoseconds.
const LIMIT_IN_MID_RUN: u64 = 5_000_000_000;
const LIMIT: u64 = 30_000_000_000;

/// How far a search goes.
#[derive(Clone, Copy)]
pub enum Extent {
    /// Beyond the user's variables only if those don't lead to the blocks of this site or of the largest that is rising,
    /// and there is time.
    UntilFound(Riser),
    Whole,
}

impl Extent {
    /// That of the search which goes with a check for pointers, if any does.
    pub fn with_scan(image: &Image, kind: ScanKind) -> Option<Extent> {
        let (python, rising) = (&image.unwinder.python, &image.checkpoints.rising);
        match kind {
            ScanKind::Requested => Some(Extent::Whole),
            ScanKind::EndOfWork => rising.has_risen().then_some(Extent::Whole),
            _ if python.is_finalizing(&image.unwinder.modules) => None,
            _ => rising.greatest().filter(|riser| riser.is_worth_a_search()).map(Extent::UntilFound),
        }
    }
}

/// The other threads are stopped. Says whether it went through all objects.
pub fn search(image: &Image, registry: &Registry, extent: Extent) -> Option<bool> {
    let interpreter = image.unwinder.python.interpreter(&image.unwinder.modules)?;
    let (time, reader) = (image.trace.now(), Reader::new()?);
    let areas = Areas::read(&reader)?;
    let graph = Graph::new(image, registry, |mapping| areas.has(mapping))?;
    let heap = Heap::new(&reader, &areas, interpreter.layout())?;
    let [state, first_thread] = interpreter.main_state()?;
    let modules = Modules::find(&heap, state)?;
    let roots = Roots { heap: &heap, modules: &modules, first_thread };
    let deadline =
        crate::sys::task::now() + if matches!(extent, Extent::Whole) { LIMIT } else { LIMIT_IN_MID_RUN };
    let mut walk = Walk::new(&heap, &graph, registry, deadline)?;

    roots.keep_apart(&mut walk);
    roots.add(&mut walk, Origin::User);
    let wanted = if let Extent::UntilFound(riser) = extent { Some(riser.site) } else { None };
    walk.through_users(&modules, wanted);
    let is_whole = match extent {
        Extent::UntilFound(riser) => [image.checkpoints.rising.take_climber(), Some(riser)]
            .into_iter()
            .flatten()
            .any(|riser| !walk.explains(riser.site) && budget::grant(image, &graph, riser)),
        Extent::Whole => true,
    };
    if is_whole {
        roots.add(&mut walk, Origin::Library);
        walk.through_objects();
        walk.add_postponed();
        roots.add_unnamed(&mut walk);
        walk.through_objects();
        // A binding's table of its instances points to garbage too, so this comes before native code.
        let unreached = cycles::sort_out(&walk).unwrap_or_default();
        unreached.unowned().for_each(|object| walk.add_root(object, Origin::Unowned));
        walk.through_objects();
        unreached.garbage().for_each(|object| walk.add_root(object, Origin::Garbage));
        walk.through_everything(wanted);
    }
    let flags = if heap.given_up.replace(false) { Search::TIMED_OUT } else { 0 }
        | if is_whole { Search::WHOLE } else { 0 };
    summary::write(image, &walk, &modules, Search { time, pause: image.trace.now() - time, flags })?;
    Some(is_whole)
}
