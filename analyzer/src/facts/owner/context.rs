//! What a stack's frames say about an allocation made at its end.
//!
//! The answer for a node follows from its caller's and from its own frames, so the whole tree takes
//! one pass. The user's code wipes out what the frames above it said: a callback beneath a pool,
//! a constructor or an import allocates for the user.

use foldhash::HashMap;
use gpuleak_format::Memory;

use super::traits::{Code, PoolFrame, Script, TraitTable, Traits};
use super::user_line::is_users_native;
use crate::facts::image::Call;
use crate::knowledge::Role;
use crate::symbolize::stacks::{FileId, Node, Stacks};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// The innermost code that is no mere helper.
    pub owner: Option<Code>,
    /// Whether a script, and not the user's native code, made the call that led here.
    pub scripted: bool,
    /// Whether an installed library that is not known stands between that script and here.
    pub through_installed: bool,
    /// Whether any frame is the user's. None is on a thread that a library runs for itself.
    pub for_user: bool,
    pub for_users_script: bool,
    pub in_main_loop: bool,
    /// The script is over.
    pub ending: bool,
    /// Whose the innermost frame of a script is.
    pub script: Option<Script>,
    /// These three hold from a frame that says so until the user's code runs.
    pub in_library_import: bool,
    pub loading: bool,
    /// An index into the knowledge's exemptions `by_file`.
    pub file_rule: Option<u8>,
    /// Beneath a known library's constructor or other one-time work.
    pub one_time: bool,
    pub importing: bool,
    /// Importing, with no script in between: a native module is setting itself up.
    pub initializing: bool,
    /// Beneath a function that hands what it allocates to its caller.
    pub for_caller: bool,
    /// Beneath a framework's function that hands nothing to its caller, such as a destructor.
    pub for_itself: bool,
    /// The loader is starting the process, which can't happen twice.
    pub before_main: bool,
    pub starting_or_ending_runtime: bool,
    pub pool: Option<PoolFrame>,
    pub object: Option<ObjectCall>,
    /// The file of the frame that set `pool`.
    pool_file: Option<FileId>,
    /// The next code that is no helper is a constructor, or runs once for another reason.
    starts_next: bool,
}

/// The frame through which a library was asked for an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectCall {
    pub node: Node,
    /// Which of the node's frames it is, from the outermost.
    pub frame: u16,
    /// If the function has no name that tells, an index into the knowledge's objects.
    pub library: Option<u16>,
    file: Option<FileId>,
}

pub struct Contexts {
    /// For each node.
    indexes: Vec<u32>,
    /// The distinct ones, which are few.
    contexts: Vec<Context>,
}

impl Contexts {
    /// Whether it maps one of the interpreter's arenas. Python takes another for whichever line needs room next.
    pub fn is_arena(&self, call: &Call) -> bool {
        call.memory == Memory::Mapped
            && self.of(call.stack.node).owner == Some(Code::Known(Role::Interpreter))
    }

    pub fn new(stacks: &Stacks, table: &TraitTable) -> Contexts {
        let (mut indexes, mut contexts) = (vec![0], vec![Context::default()]);
        let mut known = HashMap::from_iter([(Context::default(), 0)]);
        // For each place, the context that it was last reached in, and what it made of that.
        let mut latest = vec![[u32::MAX; 2]; stacks.place_ids().count()];
        for (node, caller, place) in stacks.nodes() {
            let inherited = indexes[caller.index()];
            let [before, after] = latest[place.index()];
            if before == inherited && caller != Node::ROOT {
                indexes.push(after);
                continue;
            }
            let above = contexts[inherited as usize];
            let context = above.beneath(table.at(place.index()), node, caller);
            let index = match context == above {
                true => inherited,
                false => *known.entry(context).or_insert_with(|| {
                    contexts.push(context);
                    contexts.len() as u32 - 1
                }),
            };
            if caller != Node::ROOT && context.object.is_none_or(|object| object.node != node) {
                latest[place.index()] = [inherited, index];
            }
            indexes.push(index);
        }
        Contexts { indexes, contexts }
    }

    pub fn of(&self, node: Node) -> &Context {
        &self.contexts[self.indexes[node.index()] as usize]
    }
}

impl Context {
    /// The context of `node`, which has these frames, if this is its caller's.
    fn beneath(mut self, frames: &[Traits], node: Node, caller: Node) -> Context {
        if caller == Node::ROOT {
            self.before_main = frames[0].code == Code::Known(Role::Loader);
        }
        for (index, frame) in frames.iter().enumerate() {
            self.follow_object(frame, node, index as u16);
            self.follow_pool(frame);
            self.follow_owner(frame);
            self.follow_purpose(frame);
        }
        self
    }

    fn follow_owner(&mut self, frame: &Traits) {
        // Once its module is imported, binding glue runs the user's functions, often inlined.
        let glue = frame.code == Code::Known(Role::Binding) && !self.initializing;
        match if glue { Code::User } else { frame.code } {
            Code::Known(Role::Helper) | Code::Generated => {}
            Code::User => {
                (self.scripted, self.one_time, self.for_caller, self.starts_next) = Default::default();
                (self.owner, self.for_user, self.for_itself) = (Some(Code::User), true, false);
            }
            code => {
                self.one_time |= self.starts_next;
                self.starts_next = code == Code::Known(Role::Loader);
                self.through_installed |= code == Code::Installed;
                self.owner = Some(code);
            }
        }
        if frame.evaluates {
            self.scripted = true;
            (self.through_installed, self.initializing, self.for_caller) = Default::default();
        }
        self.one_time |= frame.one_time;
        self.starting_or_ending_runtime |= frame.starts_or_ends_runtime;
        self.starts_next |= frame.runs_once;
        self.importing |= frame.imports;
        self.initializing |= frame.imports;
        self.for_caller |= frame.for_caller;
        self.for_itself |= frame.for_itself && frame.code == Code::Known(Role::Framework);
    }

    fn follow_purpose(&mut self, frame: &Traits) {
        if frame.script == Some(Script::User) || is_users_native(frame) {
            (self.in_library_import, self.loading, self.file_rule) = Default::default();
        }
        self.for_users_script |= frame.script == Some(Script::User);
        self.script = frame.script.or(self.script);
        self.in_library_import |= frame.imports;
        self.in_main_loop |= frame.main_loop;
        self.ending |= frame.ends_script;
        self.loading |= frame.loads;
        self.file_rule = frame.file_rule.or(self.file_rule);
    }

    fn follow_pool(&mut self, frame: &Traits) {
        // An executable that has a pool linked into it has the user's callbacks too.
        let pools_own = frame.file == self.pool_file && (frame.in_shared_library || !frame.named);
        let pools_own = pools_own || self.pool.is_some_and(|pool| pool.configured);
        if frame.pool.is_some() {
            (self.pool, self.pool_file) = (frame.pool, frame.file);
        } else if frame.evaluates || matches!(frame.code, Code::User | Code::Installed) && !pools_own {
            self.pool = None;
        }
    }

    fn follow_object(&mut self, frame: &Traits, node: Node, index: u16) {
        let called_back = |object: ObjectCall| frame.code == Code::User && frame.file != object.file;
        if frame.evaluates || self.object.is_some_and(called_back) {
            self.object = None;
        }
        if self.object.is_none() && (frame.creates || frame.object_module.is_some()) {
            let library = frame.object_module.filter(|_| !frame.creates);
            self.object = Some(ObjectCall { node, frame: index, library, file: frame.file });
        }
    }
}
