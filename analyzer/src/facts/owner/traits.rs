//! What one frame is, by its names alone.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::knowledge::{Knowledge, Patterns, Role, Runtime, Scripts, plain_name};
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::{FileId, Frame, PlaceId, Stacks};

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Code {
    #[default]
    User,
    /// A library that was installed, of which nothing more is known.
    Installed,
    Known(Role),
    /// Made at run time, so it has no file.
    Generated,
}

/// An index into the knowledge's pools, and what the frame does for that pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolFrame {
    pub pool: u16,
    pub refills: bool,
    /// The user's code beneath it is the pool's too.
    pub configured: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub code: Code,
    pub file: Option<FileId>,
    pub in_shared_library: bool,
    pub in_interpreter: bool,
    pub named: bool,
    pub one_time: bool,
    pub starts_or_ends_runtime: bool,
    pub runs_once: bool,
    pub imports: bool,
    pub evaluates: bool,
    pub for_caller: bool,
    pub for_itself: bool,
    pub pool: Option<PoolFrame>,
    /// It makes a library's object.
    pub creates: bool,
    /// Its module makes objects through functions without names. An index into the knowledge's objects.
    pub object_module: Option<u16>,
    /// For a Python frame, whose it is. Its `code` is the interpreter, which does the allocating.
    pub script: Option<Script>,
    /// A script calls C through it. It counts as the user's, but is no line to look at.
    pub bridge: bool,
    /// A helper's frame that says as little to a reader as a library's.
    pub folded: bool,
    /// A library's function that builds or loads something.
    pub loads: bool,
    pub main_loop: bool,
    pub ends_script: bool,
    /// An index into the knowledge's exemptions `by_file`.
    pub file_rule: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Script {
    User,
    /// Compiled from a string, by the user or by a library.
    Unfiled,
    Library,
}

/// The traits of the frames at each place, outermost first.
pub struct TraitTable {
    ranges: Vec<Range<u32>>,
    traits: Vec<Traits>,
}

impl TraitTable {
    pub fn new(stacks: &Stacks, knowledge: &Knowledge, symbolizer: &Symbolizer) -> TraitTable {
        let places: Vec<PlaceId> = stacks.place_ids().collect();
        let mut table = TraitTable { ranges: vec![0..0; places.len()], traits: Vec::new() };
        table.update(&places, stacks, knowledge, symbolizer);
        table
    }

    /// For places whose frames have changed.
    pub fn update(
        &mut self,
        places: &[PlaceId],
        stacks: &Stacks,
        knowledge: &Knowledge,
        symbolizer: &Symbolizer,
    ) {
        let files: Vec<_> =
            stacks.files().iter().map(|file| of_file(&file.path, &file.name, knowledge)).collect();
        let native =
            places.iter().flat_map(|&place| stacks.frames_at(place)).filter(|frame| !frame.place.python);
        // The places of one function share its name, whose address is far quicker to hash.
        let names: HashMap<_, _> =
            native.filter_map(|frame| frame.function).map(|name| (identity(name), name)).collect();
        let names: Vec<_> = names.into_par_iter().map(|(key, name)| (key, plain_name(name))).collect();
        // A template's instances have one plain name.
        let plain: HashSet<&str> = names.iter().map(|(_, name)| name.as_str()).collect();
        let judged: HashMap<_, _> =
            plain.into_par_iter().map(|name| (name, of_function(name, knowledge))).collect();
        let functions: HashMap<_, _> =
            names.iter().map(|(key, name)| (*key, judged[name.as_str()])).collect();
        let mut scripts = HashMap::default();
        for &place in places {
            let start = self.traits.len() as u32;
            for frame in stacks.frames_at(place).rev() {
                if frame.place.python {
                    let path = frame.source.unwrap_or_default();
                    let script = *scripts.entry(path).or_insert_with(|| of_script(path, knowledge));
                    let name = frame.function.and_then(|name| name.rsplit('.').next()).unwrap_or_default();
                    let is = |names: &Patterns| script.script == Some(Script::Library) && names.matches(name);
                    let Scripts { loaders, main_loops, .. } = &knowledge.scripts;
                    self.traits.push(Traits { loads: is(loaders), main_loop: is(main_loops), ..script });
                    continue;
                }
                let generated = Traits { code: Code::Generated, ..Traits::default() };
                let file = frame.place.file.map_or(generated, |file| files[file.index()]);
                let (code, function) =
                    frame.function.map_or_else(Default::default, |name| functions[&identity(name)]);
                let is_borrowed = code == Some(Code::Known(Role::Framework))
                    && file.code == Code::User
                    && !function.creates
                    && frame.source.is_some_and(|source| !knowledge.shipped_sources.matches(source));
                self.traits.push(Traits {
                    code: combine(code.filter(|_| !is_borrowed), file.code),
                    file_rule: file.file_rule,
                    file: frame.place.file,
                    in_shared_library: file.in_shared_library,
                    in_interpreter: file.code == Code::Known(Role::Interpreter),
                    object_module: file.object_module,
                    bridge: file.bridge || function.bridge,
                    pool: function.pool.or_else(|| mentioned_pool(&frame, knowledge, symbolizer)),
                    ..function
                });
            }
            self.ranges[place.index()] = start..self.traits.len() as u32;
        }
    }

    pub fn at(&self, place: usize) -> &[Traits] {
        let Range { start, end } = self.ranges[place];
        &self.traits[start as usize..end as usize]
    }
}

fn identity(name: &str) -> (usize, usize) {
    (name.as_ptr().addr(), name.len())
}

/// A function's name says more than its file, which may have any library linked into it. But a
/// library's own use of a template such as `std::vector`, or of binding glue, is its own work.
fn combine(function: Option<Code>, file: Code) -> Code {
    match (function, file) {
        (Some(Code::Known(Role::Helper)), Code::Known(Role::Service | Role::Framework)) => file,
        (Some(Code::Known(Role::Binding)), _) if file != Code::User => file,
        _ => function.unwrap_or(file),
    }
}

pub fn code_of_file(path: &str, knowledge: &Knowledge) -> Code {
    let (name, installed) = (path.rsplit('/').next().unwrap_or(path), knowledge.installed.matches(path));
    let is_its = |runtime: &&Runtime| {
        runtime.modules.matches(name) || installed && runtime.installed_modules.matches(name)
    };
    match knowledge.runtimes.iter().find(is_its) {
        _ if knowledge.foreign_calls.modules.matches(name) => Code::User,
        Some(runtime) => Code::Known(runtime.role),
        None if installed => Code::Installed,
        None => Code::User,
    }
}

fn file_rule(path: &str, knowledge: &Knowledge) -> Option<u8> {
    knowledge.exemptions.by_file.iter().position(|rule| rule.files.matches(path)).map(|index| index as u8)
}

fn of_file(path: &str, name: &str, knowledge: &Knowledge) -> Traits {
    let code = code_of_file(path, knowledge);
    let object_module = knowledge.objects.iter().position(|object| object.modules.matches(name));
    Traits {
        code,
        file_rule: file_rule(path, knowledge),
        in_shared_library: name.contains(".so"),
        bridge: knowledge.foreign_calls.modules.matches(name),
        object_module: object_module.map(|index| index as u16),
        ..Traits::default()
    }
}

pub fn of_script(path: &str, knowledge: &Knowledge) -> Traits {
    let scripts = &knowledge.scripts;
    let script = match path {
        _ if scripts.libraries.matches(path) => Script::Library,
        _ if scripts.unfiled.matches(path) => Script::Unfiled,
        _ => Script::User,
    };
    Traits {
        code: Code::Known(Role::Interpreter),
        named: true,
        evaluates: true,
        imports: scripts.imports.matches(path),
        script: Some(script),
        file_rule: file_rule(path, knowledge).filter(|_| script == Script::Library),
        ..Traits::default()
    }
}

/// Whose code the function is, if its name tells, and what it does.
fn of_function(name: &str, knowledge: &Knowledge) -> (Option<Code>, Traits) {
    let runtimes = &knowledge.runtimes;
    let creates = knowledge.objects.iter().any(|object| object.create.matches(name));
    let code = match runtimes.iter().find(|runtime| runtime.functions.matches(name)) {
        _ if knowledge.foreign_calls.functions.matches(name) => Some(Code::User),
        _ if knowledge.wrappers.matches(name) => None,
        _ if knowledge.cuda_runtime.public.matches(name) => Some(Code::Known(Role::Service)),
        Some(runtime) => Some(Code::Known(runtime.role)),
        None => creates.then_some(Code::Known(Role::Framework)),
    };
    let pool = knowledge.pools.iter().enumerate().find_map(|(index, pool)| {
        let refills = pool.refill.matches(name);
        (refills || pool.bookkeeping.matches(name)).then_some(PoolFrame {
            pool: index as u16,
            refills,
            configured: pool.configured,
        })
    });
    let traits = Traits {
        named: true,
        bridge: knowledge.foreign_calls.functions.matches(name),
        folded: runtimes.iter().any(|runtime| runtime.folded && runtime.functions.matches(name)),
        one_time: runtimes.iter().any(|runtime| runtime.one_time.matches(name)),
        imports: runtimes.iter().any(|runtime| runtime.imports.matches(name)),
        evaluates: runtimes.iter().any(|runtime| runtime.evaluates.matches(name)),
        starts_or_ends_runtime: knowledge.once_in_a_process.matches(name),
        ends_script: knowledge.after_script.matches(name),
        runs_once: knowledge.run_once.matches(name),
        for_caller: knowledge.for_caller.matches(name),
        for_itself: knowledge.for_itself.matches(name),
        pool,
        creates,
        ..Traits::default()
    };
    (code, traits)
}

fn mentioned_pool(frame: &Frame, knowledge: &Knowledge, symbolizer: &Symbolizer) -> Option<PoolFrame> {
    let file = frame.file.filter(|_| frame.function.is_none())?;
    let call = frame.place.address.wrapping_sub(1);
    let pool = knowledge.pools.iter().position(|pool| {
        pool.refill_mentions.iter().filter(|mention| mention.modules.matches(&file.name)).any(|mention| {
            symbolizer
                .functions_mentioning(&file.module, &mention.text)
                .iter()
                .any(|range| range.contains(&call))
        })
    })?;
    Some(PoolFrame { pool: pool as u16, refills: true, configured: false })
}
