//! Builds the `held by:` paths: follows pointers back from a source to a root, and names each step.

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Memory, Site};

use super::Judge;
use crate::facts::image::{Image, Referrer, Source};
use crate::facts::thresholds::Thresholds;
use crate::facts::trend::Growth;
use crate::report::{Holder, HolderId, Holders};
use crate::symbolize::Symbolizer;

pub struct Paths<'a> {
    judge: &'a Judge<'a>,
    symbolizer: &'a Symbolizer,
    image: &'a Image,
    known: HashMap<(bool, Referrer), HolderId>,
    pub holders: Holders,
}

impl<'a> Paths<'a> {
    pub(super) fn new(judge: &'a Judge<'a>, image: &'a Image) -> Self {
        let symbolizer = judge.symbolizer;
        Paths { judge, symbolizer, image, known: HashMap::default(), holders: Holders::default() }
    }

    /// What points to one of the source's blocks.
    pub fn holder(&mut self, source: usize, growth: Option<&Growth>) -> Option<HolderId> {
        let (image, freed) = (self.image, growth.is_some_and(|growth| growth.trend.freed));
        if let Some(holder) = self.in_python(source, growth) {
            return Some(self.holders.add(holder, None));
        }
        let requested = image.referrers.uses_request(source, freed);
        let (mut new, mut met, mut held_by) = (Vec::new(), HashSet::default(), None);
        for referrer in image.referrers.chain(source, freed) {
            held_by = self.known.get(&(requested, referrer)).copied();
            if held_by.is_some() || !met.insert(referrer) {
                break;
            }
            // Beyond an arena there are only the interpreter's own tables.
            if matches!(referrer, Referrer::Block(holder) if self.judge.contexts.is_arena(&image.sources[holder].call))
            {
                let is_unowned = new.is_empty() && self.was_searched(source, growth);
                held_by = Some(
                    self.holders
                        .add(if is_unowned { Holder::NoVariable } else { Holder::PythonObject }, None),
                );
                break;
            }
            new.push(referrer);
        }
        for referrer in new.into_iter().rev() {
            let id = self.holders.add(self.name(referrer), held_by);
            self.known.insert((requested, referrer), id);
            held_by = Some(id);
        }
        held_by
    }

    fn in_python(&self, source: usize, growth: Option<&Growth>) -> Option<Holder> {
        let is_object = self.image.sources[source].call.is(Site::PYTHON_OBJECT);
        let variable = self.image.variables.of.get(&source).cloned().map(Holder::Variable);
        // Objects that the script let go of at its end own these. Any other pointer to one is a stray.
        let is_dropped = growth.is_some() && self.image.variables.dropped.contains(&source);
        variable
            .or(is_dropped.then_some(Holder::PythonObject))
            .or_else(|| (is_object && self.was_searched(source, growth)).then_some(Holder::NoVariable))
    }

    /// Whether a search through all objects took place while most of what grew was there. It lists
    /// only sites of some size, so it says nothing about a small one.
    fn was_searched(&self, source: usize, growth: Option<&Growth>) -> bool {
        let history = &self.image.sources[source].history;
        let least = growth.map_or(u64::MAX, |growth| (growth.total.bytes / 2).max(Thresholds::BYTES));
        !self.image.variables.garbage.of.contains_key(&source)
            && self.image.variables.whole.iter().any(|&time| history.at(time).bytes >= least)
    }

    fn name(&self, referrer: Referrer) -> Holder {
        match referrer {
            Referrer::Global { module, address } => {
                let file = &self.image.referrers.modules[&module];
                Holder::Global {
                    name: self.symbolizer.variable(file, address).map(|(name, _)| name),
                    module: file.path.file_name().unwrap_or_default().to_string_lossy().into(),
                    address,
                }
            }
            Referrer::Thread(id) => Holder::Thread { id },
            Referrer::Block(source) => self.block(&self.image.sources[source]),
            Referrer::Untraced => Holder::Untraced,
        }
    }

    fn block(&self, Source { call, .. }: &Source) -> Holder {
        let user = self.judge.location(call.stack, 0).user;
        let frame = self.judge.stacks.frames(call.stack.node).nth(user.unwrap_or(0));
        Holder::Block {
            mapping: call.memory == Memory::Mapped,
            function: frame.and_then(|frame| frame.function).map(String::from),
            file: frame.and_then(|frame| frame.source).map(String::from),
            line: frame.and_then(|frame| frame.line),
        }
    }
}
