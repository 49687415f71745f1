//! The stacks that matter, of all processes, as one tree.
//!
//! A [`Node`] is a frame with all its callers, so equal stacks are one node, wherever their files
//! were loaded and whichever process they come from. A [`Place`] is an address in a file, and is
//! named once however many nodes it is in. A line of Python is a place too.

mod import;
mod names;
mod python;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

pub use import::{Biases, Importer, module_file};
pub use python::INTERPRETER_LOOP;

use tree::Tree;

use crate::symbolize::{Detail, ModuleFile, Symbol};

/// A node's callers have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlaceId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u32);

macro_rules! indexes {
    ($($id:ident),*) => {$(
        impl $id {
            /// Counts from 0 without gaps, for tables beside the tree.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
indexes!(Node, PlaceId, FileId);

impl Node {
    /// The stack without frames.
    pub const ROOT: Node = Node(0);

    /// The one that has this [`index`](Self::index).
    pub(crate) fn at(index: u32) -> Node {
        Node(index)
    }
}

/// Why a stack lacks its outer frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cut {
    TooDeep,
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stack {
    pub node: Node,
    pub cut: Option<Cut>,
}

pub struct Place {
    /// `None` for generated code and for Python.
    pub file: Option<FileId>,
    /// The return address in the file, or in the process where there is no file.
    pub address: u64,
    /// It is a line of Python, and has no address.
    pub python: bool,
    pub party: Party,
    symbols: Option<(Detail, Arc<[Symbol]>)>,
}

/// Whose code a place is, as far as a reader can skip it. The `facts` stage sets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    /// The native code of the Python interpreter.
    Interpreter,
    /// A framework or another installed library, native or Python.
    Library,
    Other,
}

pub struct File {
    pub module: ModuleFile,
    pub path: String,
    /// The last part of the path.
    pub name: String,
}

/// One function's part in a stack. A place has several if calls were inlined there.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub place: &'a Place,
    pub file: Option<&'a File>,
    pub function: Option<&'a str>,
    pub source: Option<&'a str>,
    pub line: Option<u32>,
}

#[derive(Default)]
pub struct Stacks {
    tree: Tree,
    places: Vec<Place>,
    place_ids: HashMap<(Option<FileId>, u64), PlaceId>,
    line_ids: HashMap<Symbol, PlaceId>,
    files: Vec<File>,
    file_ids: HashMap<ModuleFile, FileId>,
    /// Where the interpreter's loop lies in each file that was asked about. In most it doesn't.
    loops: HashMap<FileId, Vec<Range<u64>>>,
}

impl Stacks {
    /// Every node but the root, callers first.
    pub fn nodes(&self) -> impl Iterator<Item = (Node, Node, PlaceId)> {
        self.tree.nodes()
    }

    pub fn place_ids(&self) -> impl Iterator<Item = PlaceId> + use<> {
        (0..self.places.len() as u32).map(PlaceId)
    }

    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id.index()]
    }

    pub fn set_parties(&mut self, party: impl Fn(PlaceId) -> Party) {
        for id in self.place_ids() {
            self.places[id.index()].party = party(id);
        }
    }

    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// A node's caller and its own place, unless it is the root.
    pub fn split(&self, node: Node) -> Option<(Node, PlaceId)> {
        self.tree.split(node)
    }

    /// A stack's places, innermost first.
    pub fn places(&self, node: Node) -> impl Iterator<Item = PlaceId> {
        std::iter::successors(self.split(node), |&(caller, _)| self.split(caller)).map(|(_, place)| place)
    }

    /// A stack's frames, innermost first.
    pub fn frames(&self, node: Node) -> impl Iterator<Item = Frame<'_>> {
        self.places(node).flat_map(|place| self.frames_at(place))
    }

    /// The frames at one place, innermost first. There is at least one.
    pub fn frames_at(&self, id: PlaceId) -> impl DoubleEndedIterator<Item = Frame<'_>> + ExactSizeIterator {
        let place = self.place(id);
        let file = place.file.map(|file| &self.files[file.index()]);
        let symbols = place.symbols.as_ref().map_or(&[][..], |(_, symbols)| symbols);
        (0..symbols.len().max(1)).map(move |index| {
            let symbol = symbols.get(index);
            Frame {
                place,
                file,
                function: symbol.and_then(|symbol| symbol.function.as_deref()),
                source: symbol.and_then(|symbol| symbol.file.as_deref()),
                line: symbol.and_then(|symbol| symbol.line),
            }
        })
    }

    fn add_file(&mut self, module: ModuleFile) -> FileId {
        *self.file_ids.entry(module).or_insert_with_key(|module| {
            let path = module.path.to_string_lossy().into_owned();
            let name = path.rsplit('/').next().unwrap_or_default().to_owned();
            self.files.push(File { module: module.clone(), path, name });
            FileId(self.files.len() as u32 - 1)
        })
    }

    fn add_address(&mut self, file: Option<FileId>, address: u64) -> PlaceId {
        *self.place_ids.entry((file, address)).or_insert_with(|| {
            self.places.push(Place { file, address, python: false, party: Party::Other, symbols: None });
            PlaceId(self.places.len() as u32 - 1)
        })
    }

    fn add_python_line(&mut self, line: Symbol) -> PlaceId {
        *self.line_ids.entry(line).or_insert_with_key(|line| {
            let symbols = Some((Detail::Lines, [line.clone()].into()));
            self.places.push(Place { file: None, address: 0, python: true, party: Party::Other, symbols });
            PlaceId(self.places.len() as u32 - 1)
        })
    }
}
