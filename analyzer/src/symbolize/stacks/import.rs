//! Moves stacks from a trace into the tree.

use foldhash::HashMap;
use gpuleak_format::{self as format, FrameKind};

use super::python::{Step, interleave};
use super::{Cut, FileId, Node, Place, PlaceId, Stack, Stacks};
use crate::read::{LoadedModule, StackIndex, Trace};
use crate::symbolize::{ModuleFile, Symbol, Symbolizer};

/// No position has this key. A fresh page of zeros would fault twice, being read before it is written.
const NO_KEY: u32 = u32::MAX;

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
    /// For each position among the trace's frames, the node that it had last, and the key of the
    /// Python frames that were above it then.
    nodes: Vec<[u32; 2]>,
    /// The frames that have no node yet, innermost first.
    pending: Vec<Pending>,
    /// What each of the trace's distinct frames is.
    steps: Vec<Option<Step>>,
}

struct Pending {
    place: Option<PlaceId>,
    /// For a native frame, its position and the key of the Python frames above it.
    native: Option<(usize, u32)>,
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
        let nodes = vec![[0, NO_KEY]; trace.stacks.frames().len()];
        let steps = vec![None; trace.stacks.distinct().len()];
        Importer { trace, stacks, symbolizer, modules, biases, nodes, pending: Vec::new(), steps }
    }

    /// The native stack with this id, with the frames of a Python stack in their places.
    pub fn stack(&mut self, id: u32, python_id: u32) -> Stack {
        let (native, python) = (self.trace.stack_ids.get(id), self.trace.stack_ids.get(python_id));
        let node = self.paired(native, python).unwrap_or_else(|| self.unpaired(native, python));
        let cut = |id: u32, index: Option<StackIndex>| match index.map(|index| self.trace.stacks.cut(index)) {
            None => (id != 0).then_some(Cut::Broken),
            Some(0) => None,
            Some(format::Stack::TOO_DEEP) => Some(Cut::TooDeep),
            Some(_) => Some(Cut::Broken),
        };
        Stack { node, cut: cut(id, native).or(cut(python_id, python)) }
    }

    /// What [`interleave`] gives, at the cost of only the frames that no earlier stack had. `None`
    /// if Python frames are left over when each native call of the loop has had its run.
    fn paired(&mut self, native: Option<StackIndex>, python: Option<StackIndex>) -> Option<Node> {
        let table = &self.trace.stacks;
        let mut python = python.map(|index| table.positions(index));
        let mut next_python = || python.as_mut()?.next();
        let (mut above, mut node) = (next_python(), Node::ROOT);
        self.pending.clear();
        for position in native.into_iter().flat_map(|index| table.positions(index)) {
            // A position stands for all the frames above it too.
            let key = above.map_or(0, |position| position as u32 + 1);
            let [known, known_key] = self.nodes[position];
            if known_key == key {
                (above, node) = (None, Node(known));
                break;
            }
            let step = self.step(position);
            // The node that stands for this position and key is that of the innermost frame here.
            let mut native = Some((position, key));
            while let Some(position) = above.filter(|_| step.joins) {
                let Step { place, joins } = self.step(position);
                self.pending.push(Pending { place, native: native.take() });
                above = next_python();
                if joins {
                    break;
                }
            }
            self.pending.push(Pending { place: step.place, native });
        }
        if above.is_some() {
            return None;
        }
        while let Some(Pending { place, native }) = self.pending.pop() {
            node = place.map_or(node, |place| self.stacks.tree.add(node, place));
            if let Some((position, key)) = native {
                self.nodes[position] = [node.0, key];
            }
        }
        Some(node)
    }

    fn unpaired(&mut self, native: Option<StackIndex>, python: Option<StackIndex>) -> Node {
        let table = &self.trace.stacks;
        let [native, python] = [native, python].map(|index| {
            let positions = index.into_iter().flat_map(|index| table.positions(index));
            positions.map(|position| self.step(position)).collect::<Vec<_>>()
        });
        let places = interleave(&native, &python);
        places.into_iter().rev().fold(Node::ROOT, |node, place| self.stacks.tree.add(node, place))
    }

    fn step(&mut self, position: usize) -> Step {
        let index = self.trace.stacks.frames()[position] as usize;
        self.steps[index].unwrap_or_else(|| {
            let step = self.new_step(self.trace.stacks.distinct()[index].kind());
            *self.steps[index].insert(step)
        })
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
