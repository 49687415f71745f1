//! Whose a Python variable is.

use gpuleak_format::StepKind;

use super::traits::{Script, of_script};
use crate::facts::image::{Link, Variable, Variables};
use crate::knowledge::Knowledge;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableOwner {
    User,
    /// With an index into the knowledge's exemptions `by_file`, if one names its module.
    Library(Option<u8>),
}

/// `None` where the path doesn't tell, as for a library's object in the user's variable.
pub fn variable_owner(variable: &Variable, knowledge: &Knowledge) -> Option<VariableOwner> {
    let links = variable.to_container();
    let traits = |link: &Link| link.file.as_deref().map(|file| of_script(file, knowledge));
    let is = |link: &Link, script| traits(link).is_some_and(|traits| traits.script == Some(script));
    let is_root = |link: &&Link| matches!(link.kind, StepKind::Module | StepKind::Local);
    let (start, root) = links.iter().enumerate().rfind(|(_, link)| is_root(link))?;
    let rest = &links[start + 1..];
    match traits(root) {
        // It is built in, or else it is `python -c`.
        None if root.name.as_deref() != Some("__main__") => Some(VariableOwner::Library(None)),
        Some(traits) if traits.script == Some(Script::Library) => {
            let is_users = links.iter().any(|link| is(link, Script::User));
            (!is_users).then_some(VariableOwner::Library(traits.file_rule))
        }
        _ => (!rest.iter().any(|link| is(link, Script::Library) || link.kind == StepKind::Native))
            .then_some(VariableOwner::User),
    }
}

/// A library has a million objects, so one of them is bound to point at random into some native structure.
pub fn drop_doubtful(variables: &mut Variables, knowledge: &Knowledge) {
    variables.of.retain(|_, variable| {
        !variable.is_one_object
            || !matches!(variable_owner(variable, knowledge), Some(VariableOwner::Library(_)))
    });
}
