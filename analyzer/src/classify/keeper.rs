//! Whose a growing stack's memory is, which says how much of it is a leak.

use gpuleak_format::{Memory, Site};

use super::context::{Context, Contexts};
use super::excuse::{Excuse, block_size};
use super::holders;
use super::traits::{Code, Script, code_of_file};
use crate::gather::{Image, Owner};
use crate::growth::{Rise, Thresholds};
use crate::knowledge::{Exemption, Knowledge, Role};
use crate::total::Total;

/// Each mapping, handle or block on a GPU is dear, so this many more of them are growth.
const DEAR_OBJECTS: u64 = 8;
/// Python's own allocator takes objects up to this size.
const SMALL_OBJECT: u64 = 512;
const SMALL_OBJECTS_BYTES: u64 = 1 << 20;
/// A holder is looked for among so many of the blocks that lead to a stack's.
const NEAREST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keeper<'k> {
    /// Anyone, of what is no block of the host's heap.
    Dear,
    User,
    /// A script, in small objects or in the containers that list them.
    SmallObjects,
    Library(&'k Exemption),
}

impl Keeper<'_> {
    /// Whether so much growth is a leak.
    pub fn leaks(self, gain: Total, thresholds: &Thresholds, knowledge: &Knowledge) -> bool {
        let (bytes, blocks) = match self {
            Keeper::Dear => {
                return gain.bytes >= thresholds.bytes.unwrap_or(Thresholds::BYTES)
                    || gain.objects >= DEAR_OBJECTS;
            }
            Keeper::User => (Thresholds::BYTES, Thresholds::BLOCKS),
            Keeper::SmallObjects => (SMALL_OBJECTS_BYTES, u64::MAX),
            Keeper::Library(rule) if *rule == knowledge.exemptions.library => (rule.bytes(), u64::MAX),
            Keeper::Library(rule) => return gain.bytes >= rule.bytes().max(thresholds.bytes.unwrap_or(0)),
        };
        gain.bytes >= thresholds.bytes.unwrap_or(bytes) || gain.objects >= thresholds.blocks.unwrap_or(blocks)
    }
}

pub struct Keepers<'a, 'k> {
    pub image: &'a Image,
    pub contexts: &'a Contexts,
    pub knowledge: &'k Knowledge,
}

impl<'k> Keepers<'_, 'k> {
    pub fn of(&self, index: usize, excuse: Excuse, rise: &Rise) -> Keeper<'k> {
        let (source, rules) = (&self.image.sources[index], &self.knowledge.exemptions);
        let (call, context) = (&source.call, self.contexts.of(source.call.stack.node));
        let by_interpreter = context.owner == Some(Code::Known(Role::Interpreter));
        match (excuse, context.keeper) {
            _ if !call.takes_host_memory() => return Keeper::Dear,
            _ if call.is(Site::POOL_BLOCK) => return Keeper::User,
            (Excuse::Driver, _) => return Keeper::Library(&rules.driver),
            _ if context.in_library_import => return Keeper::Library(&rules.import),
            (_, Some(rule)) => return Keeper::Library(&rules.keepers[usize::from(rule)]),
            _ => {}
        }
        let holder = self.holder(index, rise);
        let is_users = match (excuse, context.owner) {
            (Excuse::None, Some(Code::User)) => true,
            _ if holder == Some(Code::User) => true,
            _ if holder.is_some_and(|code| code != Code::Known(Role::Interpreter)) => false,
            _ if !context.scripted => matches!(excuse, Excuse::None) && context.for_user,
            _ if by_interpreter && call.memory == Memory::Mapped => return Keeper::SmallObjects,
            _ if !is_for_users_script(context, by_interpreter, holder) => false,
            _ if block_size(source) <= SMALL_OBJECT || rise.gain.objects <= 1 => return Keeper::SmallObjects,
            _ => true,
        };
        match (is_users, call.memory) {
            (true, Memory::Host) => Keeper::User,
            (true, _) => Keeper::Dear,
            (false, _) => Keeper::Library(&rules.library),
        }
    }

    /// The nearest holder that tells: the user's code, the interpreter, or a library's variable.
    fn holder(&self, index: usize, rise: &Rise) -> Option<Code> {
        let Image { owners, sources, .. } = self.image;
        holders::path(owners, index, rise.freed).take(NEAREST).find_map(|owner| match owner {
            Owner::Global { module, .. } => {
                Some(code_of_file(&owners.modules.get(&module)?.path.to_string_lossy(), self.knowledge))
            }
            Owner::Block(holder) => self
                .contexts
                .of(sources[holder].call.stack.node)
                .owner
                .filter(|code| matches!(code, Code::User | Code::Known(Role::Interpreter))),
            Owner::Thread(_) | Owner::Untraced => None,
        })
    }
}

/// A library's script keeps plain objects for itself, but hands arrays and tensors to its caller.
fn is_for_users_script(context: &Context, by_interpreter: bool, holder: Option<Code>) -> bool {
    context.script.is_some_and(|script| script != Script::Library)
        || context.for_users_script && !by_interpreter && holder.is_some()
}
