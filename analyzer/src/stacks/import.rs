//! Moves stacks from a trace into the tree.

use foldhash::HashMap;
use gpuleak_format::{self as format, FrameKind};

use super::python::{Step, interleave};
use super::{Cut, FileId, Node, Place, PlaceId, Stack, Stacks};
use crate::read::{LoadedModule, StackIndex, Trace};
use crate::symbolize::{ModuleFile, Symbol, Symbolizer};

/// Where one process first loaded each file.
#[derive(Clone, Debug, Default)]
pub struct Biases(HashMap<FileId, u64>);

impl Biases {
    /// The address that `place` had in the process.
    pub fn address(&self, place: &Place) -> u64 {
        place.address.wrapping_add(place.file.and_then(|file| self.0.get(&file)).copied().unwrap_or(0))
    }

    pub fn files(&self) -> impl Iterator<Item = (FileId, u64)> {
        self.0.iter().map(|(&file, &bias)| (file, bias))
    }
}

pub fn module_file(module: &LoadedModule) -> ModuleFile {
    let (path, build_id) = (module.path.clone(), module.build_id.clone());
    ModuleFile { path, build_id, file_size: module.file_size, file_time: module.file_time }
}

pub struct Importer<'a> {
    trace: &'a Trace,
    stacks: &'a mut Stacks,
    symbolizer: &'a Symbolizer,
    modules: HashMap<u16, (FileId, u64)>,
    biases: Biases,
    /// For each of the trace's frames, its node, or the root while it has none.
    nodes: Vec<Node>,
    pending: Vec<usize>,
    /// What each of the trace's frames is, by its position and by its value.
    steps: Vec<Option<Step>>,
    distinct: HashMap<u64, Step>,
    /// The latest stack with Python frames, outermost first.
    path: Vec<(PlaceId, Node)>,
}

impl<'a> Importer<'a> {
    pub fn new(trace: &'a Trace, stacks: &'a mut Stacks, symbolizer: &'a Symbolizer) -> Self {
        let (mut modules, mut biases) = (HashMap::default(), Biases::default());
        let mut loaded: Vec<_> = trace.modules.iter().collect();
        loaded.sort_by_key(|(id, _)| **id);
        for (&id, module) in loaded {
            let file = stacks.add_file(module_file(module));
            modules.insert(id, (file, module.bias));
            biases.0.entry(file).or_insert(module.bias);
        }
        let nodes = vec![Node::ROOT; trace.stacks.frames().len()];
        let steps = vec![None; nodes.len()];
        let (pending, distinct, path) = Default::default();
        Importer { trace, stacks, symbolizer, modules, biases, nodes, pending, steps, distinct, path }
    }

    /// The native stack with this id, with the frames of a Python stack in their places.
    pub fn stack(&mut self, id: u32, python_id: u32) -> Stack {
        let (native, python) = (self.trace.stack_ids.get(&id), self.trace.stack_ids.get(&python_id));
        let node = match (native, python) {
            (_, Some(&python)) => self.mixed(native.copied(), python),
            (Some(&native), None) => self.native(native),
            (None, None) => Node::ROOT,
        };
        let cut = |id: u32, index: Option<&StackIndex>| match index.map(|&index| self.trace.stacks.cut(index))
        {
            None => (id != 0).then_some(Cut::Broken),
            Some(0) => None,
            Some(format::Stack::TOO_DEEP) => Some(Cut::TooDeep),
            Some(_) => Some(Cut::Broken),
        };
        Stack { node, cut: cut(id, native).or(cut(python_id, python)) }
    }

    /// It costs only the frames that no earlier stack had.
    fn native(&mut self, index: StackIndex) -> Node {
        let mut node = Node::ROOT;
        for position in self.trace.stacks.positions(index) {
            node = self.nodes[position];
            if node != Node::ROOT {
                break;
            }
            self.pending.push(position);
        }
        while let Some(position) = self.pending.pop() {
            if let Some(place) = self.step(position).place {
                node = self.stacks.add_node(node, place);
            }
            self.nodes[position] = node;
        }
        node
    }

    fn mixed(&mut self, native: Option<StackIndex>, python: StackIndex) -> Node {
        let table = &self.trace.stacks;
        let mut steps =
            |index| table.positions(index).map(|position| self.step(position)).collect::<Vec<_>>();
        let (native, python) = (native.map(&mut steps).unwrap_or_default(), steps(python));
        let places = interleave(&native, &python);
        // Sites that follow each other mostly share their callers.
        let shared =
            self.path.iter().zip(places.iter().rev()).take_while(|((old, _), new)| old == *new).count();
        self.path.truncate(shared);
        let mut node = self.path.last().map_or(Node::ROOT, |&(_, node)| node);
        for &place in places.iter().rev().skip(shared) {
            node = self.stacks.add_node(node, place);
            self.path.push((place, node));
        }
        node
    }

    fn step(&mut self, position: usize) -> Step {
        if let Some(step) = self.steps[position] {
            return step;
        }
        let frame = self.trace.stacks.frames()[position];
        let step = self.distinct.get(&frame.0).copied().unwrap_or_else(|| {
            let step = self.new_step(frame.kind());
            self.distinct.insert(frame.0, step);
            step
        });
        *self.steps[position].insert(step)
    }

    fn new_step(&mut self, frame: FrameKind) -> Step {
        match frame {
            FrameKind::Native { module, address } => {
                let (file, address) = match self.modules.get(&module) {
                    Some(&(file, bias)) => (Some(file), address.wrapping_sub(bias)),
                    None => (None, address),
                };
                let scripted = file.filter(|_| !self.trace.codes.is_empty());
                let joins =
                    scripted.is_some_and(|file| self.stacks.is_in_loop(file, address, self.symbolizer));
                Step { place: Some(self.stacks.add_address(file, address)), joins }
            }
            FrameKind::Python { code: 0, entry, .. } => Step { place: None, joins: entry },
            FrameKind::Python { code, offset, entry } => {
                let line = self.trace.codes.get(&code).map_or_else(Symbol::default, |code| Symbol {
                    function: Some(code.name.clone()),
                    file: Some(code.file.clone()).filter(|file| !file.is_empty()),
                    line: code.line(offset),
                });
                Step { place: Some(self.stacks.add_python_line(line)), joins: entry }
            }
        }
    }

    pub fn finish(self) -> Biases {
        self.biases
    }
}
