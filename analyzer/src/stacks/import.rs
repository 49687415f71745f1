//! Moves stacks from a trace into the tree.

use foldhash::HashMap;
use gpuleak_format::{self as format, FrameKind};

use super::{Cut, FileId, Node, Place, Stack, Stacks};
use crate::read::Trace;
use crate::symbolize::ModuleFile;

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

pub struct Importer<'a> {
    trace: &'a Trace,
    stacks: &'a mut Stacks,
    modules: HashMap<u16, (FileId, u64)>,
    biases: Biases,
    /// For each of the trace's frames, its node, or the root while it has none.
    nodes: Vec<Node>,
    pending: Vec<usize>,
}

impl<'a> Importer<'a> {
    pub fn new(trace: &'a Trace, stacks: &'a mut Stacks) -> Self {
        let (mut modules, mut biases) = (HashMap::default(), Biases::default());
        let mut loaded: Vec<_> = trace.modules.iter().collect();
        loaded.sort_by_key(|(id, _)| **id);
        for (&id, module) in loaded {
            let file = stacks.add_file(ModuleFile {
                path: module.path.clone(),
                build_id: module.build_id.clone(),
                file_size: module.file_size,
                file_time: module.file_time,
            });
            modules.insert(id, (file, module.bias));
            biases.0.entry(file).or_insert(module.bias);
        }
        let nodes = vec![Node::ROOT; trace.stacks.frames().len()];
        Importer { trace, stacks, modules, biases, nodes, pending: Vec::new() }
    }

    /// The stack with this id. It costs only the frames that no earlier stack had.
    pub fn stack(&mut self, id: u32) -> Stack {
        let Some(&index) = self.trace.stack_ids.get(&id) else {
            return Stack { node: Node::ROOT, cut: (id != 0).then_some(Cut::Broken) };
        };
        let table = &self.trace.stacks;
        let mut node = Node::ROOT;
        for position in table.positions(index) {
            node = self.nodes[position];
            if node != Node::ROOT {
                break;
            }
            self.pending.push(position);
        }
        while let Some(position) = self.pending.pop() {
            if let FrameKind::Native { module, address } = table.frames()[position].kind() {
                node = match self.modules.get(&module) {
                    Some(&(file, bias)) => self.stacks.add_node(node, Some(file), address.wrapping_sub(bias)),
                    None => self.stacks.add_node(node, None, address),
                };
            }
            self.nodes[position] = node;
        }
        let cut = match table.cut(index) {
            0 => None,
            format::Stack::TOO_DEEP => Some(Cut::TooDeep),
            _ => Some(Cut::Broken),
        };
        Stack { node, cut }
    }

    pub fn finish(self) -> Biases {
        self.biases
    }
}
