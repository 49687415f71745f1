//! A stack as the other tools would show it: with the allocator's frame, and with their spellings.

use std::rc::Rc;

use foldhash::HashMap;

use crate::report::Group;
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::{Frame, PlaceId, Stacks};

#[derive(Debug, Default)]
pub struct Named {
    /// As reports show it.
    pub function: Option<String>,
    /// What Valgrind may call it, the likeliest first.
    pub symbols: Vec<String>,
    /// A C++ function with its parameters. Only a frame that is not inlined has a symbol to tell them.
    pub signature: Option<String>,
    pub source: Option<String>,
    pub line: Option<u32>,
    pub module: Option<String>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Native,
    Inlined,
    Python,
    /// The function that the program called, which a trace's stack lacks.
    Allocator,
    /// An allocator's frame that Valgrind shows only in some versions or for some arguments.
    Helper,
}

pub struct Namer<'a> {
    stacks: &'a Stacks,
    symbolizer: &'a Symbolizer,
    places: HashMap<PlaceId, Vec<Rc<Named>>>,
}

impl<'a> Namer<'a> {
    pub fn new(stacks: &'a Stacks, symbolizer: &'a Symbolizer) -> Self {
        Namer { stacks, symbolizer, places: HashMap::default() }
    }

    /// Innermost first.
    pub fn frames(&mut self, group: &Group) -> Vec<Rc<Named>> {
        let mut frames = Vec::new();
        if let Some(api) = group.api.as_deref() {
            match api {
                "realloc" => frames.push(allocator("malloc", Kind::Helper)),
                "posix_memalign" | "aligned_alloc" | "valloc" => {
                    frames.push(allocator("memalign", Kind::Helper))
                }
                _ => {}
            }
            // A statically linked CUDA runtime has the API's frame in the stack.
            let own = |frame: Frame| frame.function.is_some_and(|function| function == api);
            if !self.stacks.frames(group.location.stack.node).take(group.location.hidden).any(own) {
                frames.push(allocator(api, Kind::Allocator));
            }
        }
        for place in self.stacks.places(group.location.stack.node) {
            let name = || {
                let at = self.stacks.frames_at(place);
                let outermost = at.len() - 1;
                at.enumerate()
                    .map(|(index, frame)| named(&frame, index < outermost, self.symbolizer))
                    .collect()
            };
            frames.extend_from_slice(self.places.entry(place).or_insert_with(name));
        }
        frames
    }
}

fn allocator(api: &str, kind: Kind) -> Rc<Named> {
    let overloads = |base: &str| {
        ["", "RKSt9nothrow_t", "St11align_val_t", "St11align_val_tRKSt9nothrow_t"]
            .map(|parameters| format!("{base}{parameters}"))
            .to_vec()
    };
    let symbols = match api {
        "operator new" => overloads("_Znwm"),
        "operator new[]" => overloads("_Znam"),
        _ => vec![api.into()],
    };
    Rc::new(Named { function: Some(api.into()), symbols, kind, ..Named::default() })
}

fn named(frame: &Frame, inlined: bool, symbolizer: &Symbolizer) -> Rc<Named> {
    let file = frame.file.filter(|_| !inlined);
    let symbol =
        file.and_then(|file| symbolizer.mangled_name(&file.module, frame.place.address.wrapping_sub(1)));
    let mut symbols = symbol.as_deref().map(aliases).unwrap_or_default();
    let bare = symbols.first().filter(|symbol| symbol.starts_with("_Z"));
    let signature =
        bare.and_then(|symbol| cpp_demangle::Symbol::new(symbol.as_bytes()).ok()?.demangle().ok());
    match frame.function {
        Some(function) if inlined => {
            symbols.extend([unqualified(function), "UnknownInlinedFun"].map(String::from))
        }
        Some(function) if function.starts_with("__libc_start") || function == "_start" => {
            symbols.push("(below main)".into());
        }
        // glibc has several names for one function, and tools differ in which they choose.
        Some(function) if frame.file.is_some_and(|file| file.name.starts_with("libc.so")) => {
            let public =
                function.trim_start_matches("__libc_").trim_start_matches("_IO_").trim_start_matches('_');
            symbols.extend([public.into(), format!("__{public}")]);
        }
        _ => {}
    }
    Rc::new(Named {
        function: frame.function.map(String::from),
        symbols,
        signature,
        source: frame.source.map(String::from),
        line: frame.line,
        module: frame.file.map(|file| file.path.clone()),
        kind: match (frame.place.python, inlined) {
            (true, _) => Kind::Python,
            (_, true) => Kind::Inlined,
            _ => Kind::Native,
        },
    })
}

/// The symbol without a version or a clone's suffix, as it is, and as the other symbol that a
/// constructor has at the same address.
fn aliases(symbol: &str) -> Vec<String> {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let bare = symbol.split('.').next().unwrap_or(symbol);
    let mut aliases = vec![bare.to_owned(), symbol.to_owned()];
    for (this, other) in [("C1E", "C2E"), ("C2E", "C1E"), ("C1I", "C2I"), ("C2I", "C1I")] {
        if bare.starts_with("_Z") && bare.contains(this) {
            aliases.push(bare.replacen(this, other, 1));
        }
    }
    aliases.dedup();
    aliases
}

/// A name without its scopes, which is how Valgrind calls an inlined function.
fn unqualified(function: &str) -> &str {
    let (mut depth, mut start) = (0usize, 0);
    for (index, byte) in function.bytes().enumerate() {
        match byte {
            b'<' | b'(' => depth += 1,
            b'>' | b')' => depth = depth.saturating_sub(1),
            b':' if depth == 0 => start = index + 1,
            _ => {}
        }
    }
    &function[start..]
}
