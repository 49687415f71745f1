//! How much growth is a leak, which depends on the kind of memory and on who holds it.

use gpuleak_format::{Memory, Site};

use crate::facts::growth::Rise;
use crate::facts::image::{Image, Referrer};
use crate::facts::owner::Origin;
use crate::facts::owner::context::{Context, Contexts};
use crate::facts::owner::traits::{Code, Script, code_of_file};
use crate::facts::owner::variable::{VariableOwner, variable_owner};
use crate::facts::thresholds::{
    NOT_HEAP_OBJECTS, SEARCHED_REFERRERS, SMALL_OBJECT, SMALL_OBJECTS_BYTES, Thresholds,
};
use crate::knowledge::{Exemption, Knowledge, Role};
use crate::util::total::Total;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GrowthLimit<'k> {
    /// GPU memory, handles and the user's mappings.
    NotHeap,
    /// Heap blocks that the user's code holds.
    User,
    /// A script's small objects, and the containers that list them.
    SmallObjects,
    /// Host memory that a library holds, up to the bound of this rule.
    Library(&'k Exemption),
}

impl GrowthLimit<'_> {
    /// Whether so much growth is a leak.
    pub fn is_reached(self, gain: Total, thresholds: &Thresholds, knowledge: &Knowledge) -> bool {
        let (bytes, blocks) = match self {
            GrowthLimit::NotHeap => {
                return gain.bytes >= thresholds.bytes.unwrap_or(Thresholds::BYTES)
                    || gain.objects >= NOT_HEAP_OBJECTS;
            }
            GrowthLimit::User => (Thresholds::BYTES, Thresholds::BLOCKS),
            GrowthLimit::SmallObjects => (SMALL_OBJECTS_BYTES, u64::MAX),
            GrowthLimit::Library(rule) if *rule == knowledge.exemptions.library => (rule.bytes(), u64::MAX),
            GrowthLimit::Library(rule) => {
                return gain.bytes >= rule.bytes().max(thresholds.bytes.unwrap_or(0));
            }
        };
        gain.bytes >= thresholds.bytes.unwrap_or(bytes) || gain.objects >= thresholds.blocks.unwrap_or(blocks)
    }
}

pub struct GrowthLimits<'a, 'k> {
    pub image: &'a Image,
    pub contexts: &'a Contexts,
    pub knowledge: &'k Knowledge,
    /// Not if the user has said when that ends, nor in a test suite, where all code is new.
    pub may_be_warming_up: bool,
}

impl<'k> GrowthLimits<'_, 'k> {
    pub fn of(&self, index: usize, origin: Origin, rise: &Rise) -> GrowthLimit<'k> {
        let (source, rules) = (&self.image.sources[index], &self.knowledge.exemptions);
        let (call, context) = (&source.call, self.contexts.of(source.call.stack.node));
        let by_interpreter = context.owner == Some(Code::Known(Role::Interpreter));
        match (origin, context.file_rule) {
            _ if !call.takes_host_memory() => return GrowthLimit::NotHeap,
            _ if call.is(Site::POOL_BLOCK) => return GrowthLimit::User,
            (Origin::Driver, _) => return GrowthLimit::Library(&rules.driver),
            _ if context.in_library_import => return GrowthLimit::Library(&rules.import),
            (_, Some(rule)) => return GrowthLimit::Library(&rules.by_file[usize::from(rule)]),
            _ => {}
        }
        let holder = self.holder(index, rise);
        let owner =
            self.image.variables.of.get(&index).and_then(|variable| variable_owner(variable, self.knowledge));
        let is_small = source.block_size() <= SMALL_OBJECT || rise.gain.objects <= 1;
        let is_users = match (origin, context.owner) {
            (Origin::Program, Some(Code::User)) => true,
            _ if owner == Some(VariableOwner::User) && is_small => return GrowthLimit::SmallObjects,
            _ if owner == Some(VariableOwner::User) => true,
            _ if owner.is_some() => false,
            _ if holder == Some(Code::User) => true,
            _ if holder.is_some_and(|code| code != Code::Known(Role::Interpreter)) => false,
            _ if !context.scripted => matches!(origin, Origin::Program) && context.for_user,
            _ if by_interpreter && call.memory == Memory::Mapped => return GrowthLimit::SmallObjects,
            _ if !is_for_users_script(context, by_interpreter, holder) => false,
            _ if is_small => {
                return GrowthLimit::SmallObjects;
            }
            _ => true,
        };
        match (is_users, call.memory) {
            (true, _) if call.is(Site::PYTHON_OBJECT) && is_small => GrowthLimit::SmallObjects,
            (true, Memory::Host) => GrowthLimit::User,
            (true, _) => GrowthLimit::NotHeap,
            (false, _) => GrowthLimit::Library(match owner {
                Some(VariableOwner::Library(Some(rule))) => &rules.by_file[usize::from(rule)],
                _ if self.is_first_calls(rise) => &rules.first_calls,
                _ => &rules.library,
            }),
        }
    }

    fn is_first_calls(&self, rise: &Rise) -> bool {
        self.may_be_warming_up && self.image.timeline.meets_new_code(rise.start, rise.top)
    }

    /// The nearest holder that tells: the user's code, the interpreter, or a library's variable.
    fn holder(&self, index: usize, rise: &Rise) -> Option<Code> {
        let Image { referrers, sources, .. } = self.image;
        referrers.chain(index, rise.freed).take(SEARCHED_REFERRERS).find_map(|referrer| match referrer {
            Referrer::Global { module, .. } => {
                Some(code_of_file(&referrers.modules.get(&module)?.path.to_string_lossy(), self.knowledge))
            }
            Referrer::Block(holder) => self
                .contexts
                .of(sources[holder].call.stack.node)
                .owner
                .filter(|code| matches!(code, Code::User | Code::Known(Role::Interpreter))),
            Referrer::Thread(_) | Referrer::Untraced => None,
        })
    }
}

/// A library's script keeps plain objects for itself, but hands arrays and tensors to its caller.
fn is_for_users_script(context: &Context, by_interpreter: bool, holder: Option<Code>) -> bool {
    context.script.is_some_and(|script| script != Script::Library)
        || context.for_users_script && !by_interpreter && holder.is_some()
}
