//! The entries of `sys.modules`, and whether each is the user's.

use super::tree::Origin;
use crate::scan::cpython::{Heap, Kind};
use crate::store::map::Key;
use crate::store::scratch::Scratch;
use crate::sys::text::{Text, file_name};

/// The longest path or module name that is read.
pub const PATH_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Module {
    /// The digest of its name.
    key: u64,
    pub object: usize,
    /// 0 for an entry that is no module.
    pub dict: usize,
    /// Strings. A module that is built in has no file.
    pub name: usize,
    pub file: usize,
    pub origin: Origin,
}

pub struct Modules<'a> {
    heap: &'a Heap<'a>,
    /// `sys.modules` itself.
    pub dict: usize,
    /// In the order of their import, and the same by key.
    pub all: Scratch<Module>,
    by_key: Scratch<Module>,
    /// The standard library's folder.
    standard: Text<PATH_BYTES>,
}

fn key_of(name: &[u8]) -> u64 {
    Key::EMPTY.and_bytes(name).word()
}

impl<'a> Modules<'a> {
    /// Where the interpreter's `state` has them changes between patch releases, so they are looked for.
    pub fn find(heap: &'a Heap, state: usize) -> Option<Self> {
        const MOST_STATE_BYTES: usize = 256 << 10;
        let dict_of = |module: usize| {
            heap.type_of(module)
                .filter(|it| it.kind == Kind::Module)
                .map(|_| heap.word(module + heap.layout.head))
        };
        let has_module = |dict, name| heap.lookup(dict, name).and_then(dict_of).is_some();
        let dict =
            (state..state + MOST_STATE_BYTES).step_by(8).map(|place| heap.word(place)).find(|&word| {
                word.is_multiple_of(16)
                    && heap.is_plain_memory(word)
                    && has_module(word, b"builtins")
                    && has_module(word, b"__main__")
            })?;
        let file_of = |module| dict_of(module).and_then(|dict| heap.lookup(dict, b"__file__")).unwrap_or(0);
        let mut modules =
            Modules { heap, dict, all: Scratch::new(), by_key: Scratch::new(), standard: Text::new() };

        let mut room = [0; PATH_BYTES];
        let package = heap.text(heap.lookup(dict, b"encodings").map_or(0, file_of), &mut room);
        let folder =
            package.strip_suffix(file_name(package)).and_then(|folder| folder.strip_suffix(b"encodings/"));
        modules.standard.push(folder.unwrap_or_default());

        heap.entries(dict).for_each(|(name, object)| {
            let (key, file) = (key_of(heap.text(name, &mut room)), file_of(object));
            let origin = if file == 0 && key == key_of(b"__main__") {
                Origin::User
            } else {
                modules.origin_of_file(file)
            };
            modules.all.push(Module { key, object, dict: dict_of(object).unwrap_or(0), name, file, origin });
        });
        modules.by_key.extend(modules.all.iter().copied())?;
        modules.by_key.sort_unstable_by_key(|module| module.key);
        Some(modules)
    }

    /// `name` is a string.
    pub fn named(&self, name: usize) -> Option<&Module> {
        let key = key_of(self.heap.text(name, &mut [0; PATH_BYTES]));
        self.by_key.get(self.by_key.binary_search_by_key(&key, |module| module.key).ok()?)
    }

    pub fn of_class(&self, class: usize) -> Option<&Module> {
        self.named(self.heap.lookup(self.heap.class_dict(class), b"__module__")?)
    }

    pub fn origin_of_class(&self, class: usize) -> Origin {
        self.of_class(class).map_or(Origin::Library, |module| module.origin)
    }

    /// `file` is a string. This only sets the order of the search: the analyzer tells whose a file is.
    pub fn origin_of_file(&self, file: usize) -> Origin {
        let mut room = [0; PATH_BYTES];
        let (file, standard) = (self.heap.text(file, &mut room), self.standard.bytes());
        let is_installed =
            file.split(|&byte| byte == b'/').any(|name| matches!(name, b"site-packages" | b"dist-packages"));
        let is_standard = file.is_empty()
            || file.starts_with(b"<frozen")
            || !standard.is_empty() && file.starts_with(standard);
        if is_installed || is_standard { Origin::Library } else { Origin::User }
    }
}
