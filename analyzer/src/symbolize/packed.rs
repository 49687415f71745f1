//! The symbols of a pack: the answers to all that a report can ask about its traces' modules.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::kept::{Call, Condition, Function, Kept};
use super::{Detail, ModuleFile, Symbol, Symbolizer};

/// What to ask about one module. Addresses are as the symbolizer's methods take them.
#[derive(Default)]
pub struct Questions {
    pub calls: BTreeSet<u64>,
    pub variables: BTreeSet<u64>,
    pub mentions: BTreeSet<String>,
    pub exports: BTreeSet<String>,
}

/// The order of these structs' fields is part of the pack's format.
#[derive(Default, Serialize, Deserialize)]
pub struct PackedSymbols {
    texts: Vec<String>,
    modules: Vec<PackedModule>,
}

/// 0 for none, and otherwise how far back it is from the end of the texts that have been referred
/// to so far, plus 2. So 1 is the next new one.
type Text = u32;

#[derive(Serialize, Deserialize)]
struct PackedModule {
    path: OsString,
    build_id: Vec<u8>,
    file_size: u64,
    file_time: u64,
    condition: Condition,
    calls: Vec<PackedCall>,
    /// An address, its variable, and the offset in that.
    variables: Vec<(u64, Text, u64)>,
    mentions: Vec<(String, Vec<Range<u64>>)>,
    exports: Vec<(String, Vec<Range<u64>>)>,
}

#[derive(Serialize, Deserialize)]
struct PackedCall {
    /// From the address before.
    step: u64,
    mangled: Text,
    /// The function, file and line of each frame. Empty if DWARF adds nothing to the name.
    lines: Vec<(Text, Text, Option<u32>)>,
}

impl Symbolizer {
    /// No module of these may have been asked for lines, as that can bring out other problems.
    pub fn pack(&self, modules: &[(ModuleFile, Questions)]) -> PackedSymbols {
        let calls =
            modules.iter().flat_map(|(file, asked)| asked.calls.iter().map(move |&call| (file, call)));
        let calls: Vec<_> = calls.collect();
        let names = self.resolve(&calls, Detail::Names);
        let problems_so_far = |(file, asked): &(ModuleFile, Questions)| {
            let module = self.module(file);
            asked.variables.iter().for_each(|&address| drop(module.variable(address)));
            (module.is_found(), module.problems())
        };
        let conditions: Vec<_> = modules.iter().map(problems_so_far).collect();
        let mut answers = names.into_iter().zip(self.resolve(&calls, Detail::Lines));
        let (mut texts, mut packed) = (Texts::default(), Vec::new());
        for ((file, asked), (found, problems)) in modules.iter().zip(conditions) {
            let module = self.module(file);
            let mut last = 0;
            let calls = asked.calls.iter().zip(&mut answers).map(|(&address, (name, lines))| {
                let mangled = texts.add(module.mangled_name(address).as_deref());
                let frame = |symbol: &Symbol| {
                    (texts.add(symbol.function.as_deref()), texts.add(symbol.file.as_deref()), symbol.line)
                };
                let lines = if lines == name { Vec::new() } else { lines.iter().map(frame).collect() };
                PackedCall { step: address - std::mem::replace(&mut last, address), mangled, lines }
            });
            let calls = calls.collect();
            let variables = asked.variables.iter().map(|&address| {
                let (name, offset) = module.variable(address).unzip();
                (address, texts.add(name.as_deref()), offset.unwrap_or(0))
            });
            // These need the module itself. Without it they stay open, for a machine that has it.
            let mentions = asked.mentions.iter().filter(|_| found);
            let exports = asked.exports.iter().filter(|_| found);
            packed.push(PackedModule {
                path: file.path.clone().into(),
                build_id: file.build_id.clone(),
                file_size: file.file_size,
                file_time: file.file_time,
                calls,
                variables: variables.collect(),
                mentions: mentions
                    .map(|text| (text.clone(), module.functions_mentioning(text).to_vec()))
                    .collect(),
                exports: exports.map(|name| (name.clone(), module.exported_function(name))).collect(),
                condition: Condition {
                    found,
                    has_lines: module.has_lines(),
                    problems,
                    line_problems: module.problems(),
                },
            });
        }
        PackedSymbols { texts: texts.all, modules: packed }
    }

    /// Answers from `symbols` from now on. `None` if they are damaged.
    pub fn adopt(&self, symbols: PackedSymbols) -> Option<()> {
        let mut texts = Recall { all: symbols.texts.into_iter().map(Arc::from).collect(), seen: 0 };
        for module in symbols.modules {
            let PackedModule { path, build_id, file_size, file_time, condition, .. } = module;
            let (mut address, mut function) = (0u64, Arc::<Function>::default());
            let mut calls = HashMap::default();
            for call in module.calls {
                address = address.wrapping_add(call.step);
                // A function's calls follow each other, so it is demangled once.
                let mangled = texts.get(call.mangled)?;
                if mangled.as_ref().map(Arc::as_ptr) != function.mangled.as_ref().map(Arc::as_ptr) {
                    function = Arc::new(Function::new(mangled));
                }
                let frame = |&(function, file, line): &(Text, Text, _)| {
                    Some(Symbol { function: texts.get(function)?, file: texts.get(file)?, line })
                };
                let lines = call.lines.iter().map(frame).collect::<Option<Vec<_>>>()?;
                let lines = (!lines.is_empty()).then(|| lines.into());
                calls.insert(address, Call { function: function.clone(), lines });
            }
            let variable =
                |(address, name, offset)| Some((address, texts.get(name)?.map(|name| (name, offset))));
            self.module(&ModuleFile { path: path.into(), build_id, file_size, file_time }).adopt(Kept {
                condition,
                calls,
                variables: module.variables.into_iter().map(variable).collect::<Option<_>>()?,
                mentions: module.mentions.into_iter().collect(),
                exports: module.exports.into_iter().collect(),
                asked: false.into(),
                asked_for_lines: false.into(),
            });
        }
        Some(())
    }
}

#[derive(Default)]
struct Texts {
    all: Vec<String>,
    indexes: HashMap<String, usize>,
}

impl Texts {
    fn add(&mut self, text: Option<&str>) -> Text {
        let Some(text) = text else { return 0 };
        if let Some(index) = self.indexes.get(text) {
            return (self.all.len() - index + 1) as Text;
        }
        self.indexes.insert(text.into(), self.all.len());
        self.all.push(text.into());
        1
    }
}

struct Recall {
    all: Vec<Arc<str>>,
    seen: usize,
}

impl Recall {
    /// Texts must be asked for in the order in which they were added.
    fn get(&mut self, text: Text) -> Option<Option<Arc<str>>> {
        if text == 0 {
            return Some(None);
        }
        let index = (self.seen + 1).checked_sub(text as usize)?;
        self.seen += usize::from(text == 1);
        self.all.get(index).cloned().map(Some)
    }
}
