//! Where the search starts: the modules, and each thread's frames and state.

use super::modules::Modules;
use super::tree::{Origin, Via};
use super::walk::Walk;
use crate::scan::cpython::Heap;

pub struct Roots<'a> {
    pub heap: &'a Heap<'a>,
    pub modules: &'a Modules<'a>,
    pub first_thread: usize,
}

impl Roots<'_> {
    /// No path leads through a module, so that `import torch` doesn't make all of PyTorch the importer's.
    pub fn keep_apart(&self, walk: &mut Walk) {
        let modules = self.modules.all.iter().filter(|module| module.dict != 0);
        for object in modules.flat_map(|module| [module.object, module.dict]).chain([self.modules.dict]) {
            walk.seen.insert(object);
        }
    }

    /// Of two paths of one length, that from a module is taken, and then that from the outer frame.
    pub fn add(&self, walk: &mut Walk, origin: Origin) {
        for module in self.modules.all.iter().filter(|module| module.origin == origin) {
            walk.tree.add_root(module.object, Via::Module(module.name), origin);
        }
        let first = walk.tree.len();
        for frame in self.frames().filter(|&frame| self.origin_of(frame) == origin) {
            walk.tree.add_root(frame, Via::Frame { stack: false }, origin);
        }
        walk.tree.reverse_from(first);
    }

    /// A frame's stack has stale values, and a thread's state has no names. So they come last.
    pub fn add_unnamed(&self, walk: &mut Walk) {
        for thread in self.heap.threads(self.first_thread) {
            walk.tree.add_root(thread, Via::Thread, Origin::Library);
        }
        for frame in self.frames() {
            walk.tree.add_root(frame, Via::Frame { stack: true }, self.origin_of(frame));
        }
    }

    fn frames(&self) -> impl Iterator<Item = usize> {
        self.heap.threads(self.first_thread).flat_map(|thread| self.heap.frames(thread))
    }

    fn origin_of(&self, frame: usize) -> Origin {
        let code = self.heap.code_of(frame);
        self.modules.origin_of_file(code.map_or(0, |code| self.heap.word(code + self.heap.layout.code.file)))
    }
}
