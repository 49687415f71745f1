//! What a whole process is to the user.

use gpuleak_format::Header;

use super::context::Contexts;
use super::traits::Script;
use crate::facts::ending::Ended;
use crate::facts::image::Image;
use crate::knowledge::{Exemption, Knowledge};

#[derive(Clone, Copy)]
pub enum ProcessKind<'k> {
    /// It runs code of the user's.
    Users,
    /// An installed program that the user asked for, or one that is too large for a helper.
    Installed,
    /// Whatever it leaves is no leak.
    Helper(&'k Exemption),
}

pub fn process_kind<'k>(
    image: &Image,
    ended: Ended,
    contexts: &Contexts,
    knowledge: &'k Knowledge,
) -> ProcessKind<'k> {
    let contexts = || image.sources.iter().map(|source| contexts.of(source.call.stack.node));
    let rules = &knowledge.exemptions;
    let resident = image.resident.all.iter().map(|reading| reading.resident).max().unwrap_or(0);
    let helps = |rule: &'k Exemption| (resident < rule.bytes()).then_some(ProcessKind::Helper(rule));
    // A launcher is often built from source, or is a script, so its path says nothing.
    if let Some(process_kind) =
        knowledge.launchers.part_of(&image.command).and_then(|_| helps(&rules.launcher))
    {
        return process_kind;
    }
    if contexts().any(|context| {
        context.for_user || context.for_users_script || context.script == Some(Script::Unfiled)
    }) {
        return ProcessKind::Users;
    }
    // What a wrapper such as `env` does before its `exec` is no part of the program.
    let is_main = image.header.flags & (Header::MAIN | Header::RANK_MAIN) != 0 && ended != Ended::Exec;
    let program = image.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let rule = if rules.compiler.programs.matches(program) { &rules.compiler } else { &rules.helper };
    helps(rule).filter(|_| !is_main).unwrap_or(ProcessKind::Installed)
}
