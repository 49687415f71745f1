//! Sums up for each site what the search found, and chooses one path for it.

use super::modules::Modules;
use super::paths;
use super::tree::{Id, NO_ID, Origin, Path, Tree, Via};
use super::walk::Walk;
use crate::record::Image;
use crate::record::registry::Space;
use crate::scan::cpython::Link;
use crate::scan::findings::BySite;
use crate::store::scratch::Scratch;
use gpuleak_format::{Holding, Search, Tag};
use zerocopy::{FromZeros, IntoBytes};

/// A site's path is chosen among those of so many of its blocks, drawn at random.
const DRAWN: usize = 9;
/// An import leaves many thousands of sites with a few small blocks each. So a site on the heap gets
/// a path only from this size on, where a block counts as at least [`LEAST_BLOCK`] bytes.
const LEAST_OF_USERS: u64 = 512;
const LEAST_OF_LIBRARIES: u64 = 32 << 10;
const LEAST_BLOCK: u64 = 128;

#[derive(Clone, Copy)]
struct Sum {
    holding: Holding,
    size: u64,
    drawn: [Id; DRAWN],
}

pub fn write(image: &Image, walk: &Walk, modules: &Modules, search: Search) -> Option<()> {
    let mut sums = BySite::new(image)?;
    for (node, &owner) in walk.graph.nodes.iter().zip(walk.owners.iter()) {
        let site = node.stamp.site();
        let empty = || Sum { holding: Holding { site, ..Holding::new_zeroed() }, size: 0, drawn: [NO_ID; _] };
        let Some(Sum { holding, size, drawn }) = sums.entry(site, empty) else { continue };
        holding.objects += 1;
        let Some(origin) = walk.tree.get(owner).map(|entry| entry.origin()) else { continue };
        let object = node.space.and_then(|space| walk.registry.get(space, node.start));
        let bytes = object.map_or((node.extent - usize::from(node.extra)) as u64, |object| object.bytes);
        if origin == Origin::Garbage {
            holding.garbage_objects += 1;
            holding.garbage_bytes += bytes;
            continue;
        }
        holding.held += 1;
        *size += match node.space {
            None => bytes.max(LEAST_BLOCK),
            Some(Space::PythonObject) => {
                bytes * image.site_record(node.stamp).map_or(1, |site| site.weight())
            }
            Some(_) => LEAST_OF_LIBRARIES,
        };
        let random = (holding.held.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) % holding.held;
        let place = if holding.held <= DRAWN as u64 { holding.held - 1 } else { random };
        drawn.get_mut(place as usize).into_iter().for_each(|place| *place = owner);
    }

    let mut holdings = Scratch::new();
    for &Sum { mut holding, size, drawn } in sums.values() {
        let drawn = drawn.get(..DRAWN.min(holding.held as usize))?;
        if let Some((path, shared)) =
            (size >= LEAST_OF_USERS).then(|| typical_path(&walk.tree, drawn)).flatten()
            && (size >= LEAST_OF_LIBRARIES || walk.tree.get(*path.first()?)?.origin() == Origin::User)
        {
            holding.path = paths::write(image, walk, modules, &path, shared)?;
        }
        if holding.path != 0 || holding.garbage_objects != 0 {
            holdings.push(holding)?;
        }
    }
    let mut parts = holdings.chunks(512);
    let append = |part: &[Holding]| image.trace.append(Tag::Search, &[search.as_bytes(), part.as_bytes()]);
    append(parts.next().unwrap_or_default())?;
    parts.try_for_each(append)
}

/// One of the objects' paths, and how much of it most of them share. That part ends at the
/// container that keeps them: its items each lead to only a few.
fn typical_path(tree: &Tree, objects: &[Id]) -> Option<(Path, usize)> {
    let mut paths = [None; DRAWN];
    paths.iter_mut().zip(objects).for_each(|(path, &object)| *path = Some(tree.path(object)));
    for depth in 0.. {
        let at_depth = |path: &Option<Path>| path.as_ref()?.get(depth).copied();
        let votes = |id| paths.iter().filter(|path| at_depth(path) == Some(id)).count();
        let best = paths.iter().filter_map(at_depth).max_by_key(|&id| votes(id));
        let remaining = paths.iter().flatten().count();
        // A module, a frame or an instance has no items, so among its variables the commonest is taken.
        let is_named =
            |id| tree.get(id).is_some_and(|it| !matches!(it.via(), Via::Link(Link::Item) | Via::Native));
        let goes_on = |&id: &Id| 2 * votes(id) > remaining || is_named(id) && (depth < 2 || votes(id) > 1);
        match best.filter(goes_on) {
            Some(id) => {
                paths.iter_mut().filter(|path| at_depth(path) != Some(id)).for_each(|path| *path = None)
            }
            None => return paths.into_iter().flatten().last().map(|path| (path, depth)),
        }
    }
    None
}
