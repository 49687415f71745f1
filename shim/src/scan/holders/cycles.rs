//! Sorts the containers that no root leads to, as the cycle collector would.
//!
//! One whose count of references is more than the others account for is held by something unseen:
//! native code, or a reference that was never released. What none of those leads to is garbage.
//! A reference that is missed here makes its target look held, which is the safe side. So does one too many.

use super::walk::Walk;
use crate::arch::LEAST_PAGE;
use crate::record::registry::Space;
use crate::record::small_objects;
use crate::scan::cpython::{Heap, Kind, Link, Reference, Type};
use crate::scan::graph::Node;
use crate::store::scratch::Scratch;

/// A larger mapping is a mere reserve of addresses.
const LARGEST_HEAP: usize = 64 << 30;

#[derive(Clone, Copy)]
struct Container {
    address: usize,
    /// Its references, less those from the other containers.
    outside: i64,
    is_held: bool,
}

/// In order of address.
pub struct Unreached(Scratch<Container>);

impl Default for Unreached {
    fn default() -> Self {
        Unreached(Scratch::new())
    }
}

impl Unreached {
    pub fn garbage(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter(|it| !it.is_held).map(|it| it.address)
    }

    pub fn unowned(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter(|it| it.outside != 0).map(|it| it.address)
    }

    /// Visits the containers that the one at `index` points to, and says whether each pointer is a counted reference.
    fn each_target(
        &mut self,
        heap: &Heap,
        index: usize,
        mut visit: impl FnMut(usize, &mut Container, bool),
    ) -> Option<()> {
        let object = self.0.get(index)?.address;
        let its_type = heap.type_of(object)?;
        heap.each_reference(object, &its_type, &mut |reference| {
            let is_counted = match reference {
                // The stack of a frame that has ended is stale.
                Reference::Guess(_, Link::Slot { code, index }) if its_type.kind == Kind::Frame => {
                    usize::from(index) < heap.variables(code)
                }
                // An empty list within a native object points to itself.
                Reference::Guess(target, _) => target != object || its_type.is_a_scripts(),
                _ => true,
            };
            if let Reference::Object(target, _) | Reference::Guess(target, _) | Reference::Namespace(target) =
                reference
                && let Ok(index) = self.0.binary_search_by_key(&target, |it| it.address)
            {
                self.0.get_mut(index).into_iter().for_each(|container| visit(index, container, is_counted));
            }
        });
        Some(())
    }
}

/// `None` if time or memory ran out, since then nothing is known to be garbage.
pub fn sort_out(walk: &Walk) -> Option<Unreached> {
    let (heap, mut all) = (walk.heap, Unreached(list(walk)?));
    for index in 0..all.0.len() {
        walk.is_in_time(index).then_some(())?;
        all.each_target(heap, index, |_, target, is_counted| target.outside -= i64::from(is_counted));
    }
    let mut held = Scratch::new();
    held.reserve(all.0.len())?;
    for (index, container) in all.0.iter_mut().enumerate().filter(|(_, it)| it.outside != 0) {
        container.is_held = true;
        held.push(index)?;
    }
    while let Some(index) = held.pop() {
        all.each_target(heap, index, |index, target, _| {
            if !core::mem::replace(&mut target.is_held, true) {
                held.push(index);
            }
        });
    }
    walk.is_in_time(0).then_some(all)
}

/// Looks at each place where an object can start: in the heap's blocks, and in the arenas, and in the
/// parts of a free-threaded build's reserve that have had samples.
fn list(walk: &Walk) -> Option<Scratch<Container>> {
    let (heap, mut found) = (walk.heap, Scratch::new());
    let mut offer = |address: usize| {
        let is_container =
            || heap.type_of(address).is_some_and(|it| it.has(Type::COLLECTED)) && heap.is_tracked(address);
        match (!walk.seen.contains(address)).then(|| heap.references_to(address)).flatten() {
            Some(count) if is_container() => {
                found.push(Container { address, outside: count as i64, is_held: false })
            }
            _ => Some(()),
        }
    };
    for (index, node) in walk.graph.nodes.iter().enumerate() {
        walk.is_in_time(index).then_some(())?;
        let Node { start, extent, stamp, space, .. } = *node;
        match space {
            None if !stamp.is_opaque() && !heap.layout.is_free_threaded() => {
                [16, 32]
                    .into_iter()
                    .filter(|prefix| prefix + 16 <= extent)
                    .try_for_each(|prefix| offer(start + prefix))?;
            }
            Some(Space::Mapping) if !stamp.is_opaque() && extent <= LARGEST_HEAP => {
                let is_arena = heap.is_arena(start..start + extent);
                let has_objects =
                    |&page: &usize| (is_arena || small_objects::were_near(page)) && heap.can_read(page);
                for page in (start..start + extent).step_by(LEAST_PAGE).filter(has_objects) {
                    walk.is_in_time(page / LEAST_PAGE).then_some(())?;
                    (page..page + LEAST_PAGE).step_by(16).try_for_each(&mut offer)?;
                }
            }
            _ => {}
        }
    }
    found.sort_unstable_by_key(|container| container.address);
    Some(found)
}
