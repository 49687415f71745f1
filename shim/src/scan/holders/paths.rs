//! Puts a path into the words of the source, and writes it to the trace.

use super::modules::{Module, Modules, PATH_BYTES};
use super::tree::{DEEPEST, Entry, Path, Via};
use super::walk::Walk;
use crate::record::Image;
use crate::scan::cpython::{Heap, Kind, Link, Type};
use crate::store::map::Key;
use crate::trace::Trace;
use crate::unwind::python::names;
use gpuleak_format::{HolderPath, Step, StepKind, Tag};
use zerocopy::{FromZeros, IntoBytes};

struct Namer<'a> {
    trace: &'a Trace,
    heap: &'a Heap<'a>,
    modules: &'a Modules<'a>,
    steps: [Step; DEEPEST + 4],
    length: usize,
}

/// Gives its id. The first `shared` of its objects lead to most of a site's blocks.
pub fn write(image: &Image, walk: &Walk, modules: &Modules, path: &Path, shared: usize) -> Option<u32> {
    let heap = walk.heap;
    let mut namer = Namer { trace: image.trace, heap, modules, steps: FromZeros::new_zeroed(), length: 0 };
    let mut shared_steps = 0;
    for index in 0..path.len() {
        let above = |levels: usize| walk.tree.get(*path.get(index.checked_sub(levels)?)?);
        // What a class has is its module's, whichever instance led to it.
        if let Some(class) = above(1).filter(|it| index < shared && namer.kind_of(it) == Some(Kind::Class)) {
            namer.restart_at(class.address);
        }
        namer.add(above(0)?, [above(1), above(2), above(3)])?;
        shared_steps = if index < shared { namer.length } else { shared_steps.min(namer.length) };
    }
    let steps = namer.steps.get(..namer.length)?.as_bytes();
    let append = |id| {
        let head = HolderPath { id, shared: shared_steps as u32 };
        image.trace.append(Tag::HolderPath, &[head.as_bytes(), steps])
    };
    image.trace.once(Key::of([shared_steps as u64]).and_bytes(steps), append)
}

impl Namer<'_> {
    fn kind_of(&self, entry: &Entry) -> Option<Kind> {
        let is_object = !matches!(entry.via(), Via::Frame { .. } | Via::Thread);
        is_object.then(|| self.heap.type_of(entry.address))?.map(|it| it.kind)
    }

    fn text(&self, string: usize) -> Option<u32> {
        self.trace.name(self.heap.text(string, &mut [0; PATH_BYTES]))
    }

    /// `setattr` can make an attribute of the user's data, so it is shown only if some code has that name.
    fn source_name(&self, string: usize) -> Option<u32> {
        let mut room = [0; names::LONGEST];
        let name = self.heap.text(string, &mut room);
        self.trace.name(if names::contains(name) { name } else { b"" })
    }

    fn push(&mut self, step: Step) -> Option<()> {
        *self.steps.get_mut(self.length)? = step;
        self.length += 1;
        Some(())
    }

    /// A step that has no name yet.
    fn step_to(&self, object: usize, kind: StepKind) -> Option<Step> {
        let (heap, mut step) =
            (self.heap, Step { kind: kind as u32, items: Step::NO_ITEMS, ..Step::new_zeroed() });
        if let Some(its_type) = heap.type_of(object) {
            step.type_name = self.trace.name(heap.type_name(its_type.address, &mut [0; names::LONGEST]))?;
            step.items = heap.items(object, &its_type).map_or(Step::NO_ITEMS, |items| items as u32);
            let module =
                its_type.has(Type::ON_HEAP).then(|| self.modules.of_class(its_type.address)).flatten();
            step.file = self.text(module.map_or(0, |module| module.file))?;
        }
        Some(step)
    }

    fn module_step(&self, module: &Module) -> Option<Step> {
        let step = self.step_to(module.object, StepKind::Module)?;
        Some(Step { name: self.text(module.name)?, file: self.text(module.file)?, ..step })
    }

    fn restart_at(&mut self, class: usize) -> Option<()> {
        let module = self.modules.of_class(class)?;
        let class_name = self.trace.name(self.heap.type_name(class, &mut [0; names::LONGEST]))?;
        let steps = [
            self.module_step(module)?,
            Step { name: class_name, file: 0, ..self.step_to(class, StepKind::Attribute)? },
        ];
        self.length = 0;
        steps.into_iter().try_for_each(|step| self.push(step))
    }

    /// `above` are the objects before this one, nearest first.
    fn add(&mut self, entry: Entry, above: [Option<Entry>; 3]) -> Option<()> {
        let (heap, object) = (self.heap, entry.address);
        let kinds = above.map(|entry| entry.and_then(|entry| self.kind_of(&entry)));
        let [parent, grandparent, _] = above.map(|entry| entry.map_or(0, |entry| entry.address));
        let item = self.step_to(object, StepKind::Item)?;
        let named =
            |kind: StepKind, name| if name == 0 { item } else { Step { kind: kind as u32, name, ..item } };
        let step = match (entry.via(), kinds) {
            (Via::Module(name), _) => self.module_step(self.modules.named(name)?)?,
            (Via::Frame { .. }, _) => return Some(()),
            (Via::Thread, _) => {
                Step { kind: StepKind::Thread as u32, items: Step::NO_ITEMS, ..Step::new_zeroed() }
            }
            (Via::Nothing, _) => Step { kind: StepKind::Unowned as u32, ..item },
            (Via::Native, _) => Step { kind: StepKind::Native as u32, ..item },
            // A cell stands for its variable.
            (_, [Some(Kind::Cell), ..]) if self.length != 0 => {
                self.length -= 1;
                let cell = self.steps.get(self.length)?;
                let file = if cell.kind == StepKind::Local as u32 { cell.file } else { item.file };
                Step { type_name: item.type_name, items: item.items, file, ..*cell }
            }
            (_, [Some(Kind::Tuple), Some(Kind::Function), _]) if heap.closure_of(grandparent) == parent => {
                self.length = self.length.saturating_sub(1);
                let index = (0..).map_while(|index| heap.item(parent, index)).position(|cell| cell == object);
                let name = index.and_then(|index| heap.closure_name(grandparent, index));
                named(StepKind::Closure, self.text(name.unwrap_or(0))?)
            }
            // It has a dict with a dict of attributes for each thread.
            (_, [Some(Kind::Dict), Some(Kind::Dict), Some(Kind::ThreadLocal)]) => {
                self.length = self.length.saturating_sub(2);
                let mut name = 0;
                heap.entries(parent).for_each(|(key, value)| name = if value == object { key } else { name });
                named(StepKind::Attribute, self.source_name(name)?)
            }
            (Via::Link(Link::Item), _) => item,
            (Via::Link(Link::Attribute(name)), _) => named(StepKind::Attribute, self.source_name(name)?),
            (Via::Link(Link::Member(offset)), _) => {
                let mut room = [0; names::LONGEST];
                let class = heap.type_of(parent);
                let name = heap.member_name(class.map_or(0, |it| it.address), offset, &mut room);
                let is_known = class.is_some_and(|it| !it.is_a_scripts()) || names::contains(name);
                named(StepKind::Attribute, self.trace.name(if is_known { name } else { b"" })?)
            }
            (Via::Link(Link::Slot { code, index }), _) => Step {
                kind: StepKind::Local as u32,
                name: self.text(heap.variable_name(code, index.into()).unwrap_or(0))?,
                function: self.text(heap.word(code + heap.layout.code.name))?,
                file: self.text(heap.word(code + heap.layout.code.file))?,
                ..item
            },
        };
        self.push(step)
    }
}
