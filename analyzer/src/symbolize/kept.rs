//! The answers about one module that came in packs.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Detail, Symbol, demangle};

/// What the packing machine had of a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub found: bool,
    pub has_lines: bool,
    /// What a report says if it asks anything of the module, and if it asks for lines.
    pub problems: Vec<String>,
    pub line_problems: Vec<String>,
}

pub struct Kept {
    pub condition: Condition,
    pub calls: HashMap<u64, Call>,
    pub variables: HashMap<u64, Option<(Arc<str>, u64)>>,
    pub mentions: HashMap<String, Vec<Range<u64>>>,
    pub exports: HashMap<String, Vec<Range<u64>>>,
    pub asked: AtomicBool,
    pub asked_for_lines: AtomicBool,
}

pub struct Call {
    pub function: Arc<Function>,
    /// `None` where DWARF adds nothing to the name.
    pub lines: Option<Arc<[Symbol]>>,
}

/// An entry of a symbol table, or the lack of one.
#[derive(Default)]
pub struct Function {
    pub mangled: Option<Arc<str>>,
    shown: OnceLock<Arc<[Symbol]>>,
}

impl Function {
    pub fn new(mangled: Option<Arc<str>>) -> Function {
        Function { mangled, shown: OnceLock::new() }
    }

    fn symbols(&self) -> &Arc<[Symbol]> {
        self.shown.get_or_init(|| {
            let function = self.mangled.as_deref().map(|mangled| demangle(mangled).into());
            Arc::new([Symbol { function, ..Symbol::default() }])
        })
    }
}

impl Kept {
    pub fn resolve(&self, address: u64, detail: Detail) -> Option<Arc<[Symbol]>> {
        let call = self.calls.get(&address)?;
        self.asked.store(true, Relaxed);
        if detail == Detail::Names {
            return Some(call.function.symbols().clone());
        }
        self.asked_for_lines.store(true, Relaxed);
        Some(call.lines.as_ref().unwrap_or_else(|| call.function.symbols()).clone())
    }

    /// `other` is in the same condition.
    pub fn absorb(&mut self, other: Kept) {
        for (address, call) in other.calls {
            self.calls.entry(address).or_insert(call);
        }
        self.variables.extend(other.variables);
        self.mentions.extend(other.mentions);
        self.exports.extend(other.exports);
    }

    pub fn problems(&self) -> &[String] {
        match (self.asked.load(Relaxed), self.asked_for_lines.load(Relaxed)) {
            (_, true) => &self.condition.line_problems,
            (true, _) => &self.condition.problems,
            _ => &[],
        }
    }
}
