//! Follows owners from a source up to a root, and names them.

use foldhash::{HashMap, HashSet};
use gpuleak_format::Memory;

use super::Classifier;
use super::growing::Growth;
use crate::gather::{Image, Owner, Owners, Source};
use crate::report::{Holder, HolderId, Holders, NEAREST_HOLDERS};
use crate::symbolize::Symbolizer;

/// Whether a source's path is that of the latest scan in mid-run. The scan at exit can't tell who
/// held what teardown has freed.
fn uses_request(owners: &Owners, source: usize, freed: bool) -> bool {
    freed || !owners.at_exit.contains_key(&source)
}

pub fn path(owners: &Owners, source: usize, freed: bool) -> impl Iterator<Item = Owner> {
    chain(owners, source, uses_request(owners, source, freed))
}

/// The source's owner, that one's owner, and so on. A damaged trace can make it endless.
fn chain(owners: &Owners, source: usize, requested: bool) -> impl Iterator<Item = Owner> {
    let owners = if requested { &owners.on_request } else { &owners.at_exit };
    std::iter::successors(owners.get(&source).copied(), |owner| match owner {
        Owner::Block(source) => owners.get(source).copied(),
        _ => None,
    })
}

/// A growing source, and the sources that its path shows.
pub fn shown_with(owners: &Owners, source: usize, growth: &Growth) -> impl Iterator<Item = usize> {
    let nearest = path(owners, source, growth.trend.freed).take(NEAREST_HOLDERS + 1);
    nearest
        .filter_map(|owner| if let Owner::Block(source) = owner { Some(source) } else { None })
        .chain([source])
}

pub struct Paths<'a> {
    classifier: &'a Classifier<'a>,
    symbolizer: &'a Symbolizer,
    image: &'a Image,
    known: HashMap<(bool, Owner), HolderId>,
    pub holders: Holders,
}

impl<'a> Paths<'a> {
    pub(super) fn new(classifier: &'a Classifier<'a>, image: &'a Image) -> Self {
        let symbolizer = classifier.symbolizer;
        Paths { classifier, symbolizer, image, known: HashMap::default(), holders: Holders::default() }
    }

    /// What points to one of the source's blocks.
    pub fn holder(&mut self, source: usize, growth: Option<&Growth>) -> Option<HolderId> {
        let requested =
            uses_request(&self.image.owners, source, growth.is_some_and(|growth| growth.trend.freed));
        let (mut new, mut met, mut held_by) = (Vec::new(), HashSet::default(), None);
        for owner in chain(&self.image.owners, source, requested) {
            held_by = self.known.get(&(requested, owner)).copied();
            if held_by.is_some() || !met.insert(owner) {
                break;
            }
            new.push(owner);
        }
        for owner in new.into_iter().rev() {
            let id = self.holders.add(self.name(owner), held_by);
            self.known.insert((requested, owner), id);
            held_by = Some(id);
        }
        held_by
    }

    fn name(&self, owner: Owner) -> Holder {
        match owner {
            Owner::Global { module, address } => {
                let file = &self.image.owners.modules[&module];
                Holder::Global {
                    name: self.symbolizer.variable(file, address).map(|(name, _)| name),
                    module: file.path.file_name().unwrap_or_default().to_string_lossy().into(),
                    address,
                }
            }
            Owner::Thread(id) => Holder::Thread { id },
            Owner::Block(source) => self.block(&self.image.sources[source]),
            Owner::Untraced => Holder::Untraced,
        }
    }

    fn block(&self, Source { call, .. }: &Source) -> Holder {
        let user = self.classifier.location(call.stack, 0).user;
        let frame = self.classifier.stacks.frames(call.stack.node).nth(user.unwrap_or(0));
        Holder::Block {
            mapping: call.memory == Memory::Mapped,
            function: frame.and_then(|frame| frame.function).map(String::from),
            file: frame.and_then(|frame| frame.source).map(String::from),
            line: frame.and_then(|frame| frame.line),
        }
    }
}
