//! Writes the rules that suppress a finding, in Valgrind's form: LeakSanitizer's can't name a call path.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::frames::{Kind, Named, Namer};
use crate::report::{Finding, Group, Report, Verdict};
use crate::symbolize::Symbolizer;

/// How many callers of the user's function a rule names.
const CALLERS: usize = 3;

/// The lines of one rule or, where no line of source unites the finding's stacks, of one for each.
pub fn rules_for(finding: &Finding, report: &Report, symbolizer: &Symbolizer) -> Vec<String> {
    let mut namer = Namer::new(&report.stacks, symbolizer);
    let mut rules = BTreeMap::<Vec<String>, Vec<&str>>::new();
    for (_, group) in report.members(finding) {
        rules.entry(steps(group, &namer.frames(group))).or_default().push(leak_kind(group.verdict));
    }
    let user =
        finding.location.user.and_then(|user| report.stacks.frames(finding.location.stack.node).nth(user));
    // A script's line stands alone, and the native frames beneath it change with each release.
    let line = user.filter(|frame| frame.place.python || rules.len() > 1);
    if let Some((source, line)) = line.and_then(|frame| frame.source.zip(frame.line)) {
        let name = source.rsplit('/').next().unwrap_or(source);
        let kinds = rules.into_values().flatten().collect();
        rules = BTreeMap::from([(vec!["...".into(), format!("src:{name}:{line}")], kinds)]);
    }
    let name = user.and_then(|frame| frame.function).unwrap_or("unnamed code");
    let mut lines = Vec::new();
    for (steps, mut kinds) in rules {
        kinds.sort_unstable();
        kinds.dedup();
        let head = [
            format!("{} in {name}", finding.verdict.name()),
            "Memcheck:Leak".into(),
            format!("match-leak-kinds: {}", kinds.join(",")),
        ];
        lines.push("{".into());
        lines.extend(head.iter().chain(&steps).map(|line| format!("   {line}")));
        lines.push("}".into());
    }
    lines
}

fn leak_kind(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Lost => "definite",
        Verdict::Indirect => "indirect",
        _ => "reachable",
    }
}

fn steps(group: &Group, frames: &[Rc<Named>]) -> Vec<String> {
    let allocators =
        frames.iter().take_while(|frame| matches!(frame.kind, Kind::Allocator | Kind::Helper)).count();
    let user = allocators + group.location.user.unwrap_or(group.location.hidden);
    let main = frames.iter().rposition(|frame| frame.function.as_deref() == Some("main"));
    let last = main.filter(|&main| main >= user).unwrap_or(usize::MAX).min(user + CALLERS);
    let step = |frame: &Rc<Named>| match (frame.symbols.first().or(frame.function.as_ref()), &frame.module) {
        (Some(symbol), _) => format!("fun:{symbol}"),
        (None, Some(path)) => format!("obj:*/{}", path.rsplit('/').next().unwrap_or(path)),
        (None, None) => "obj:*".into(),
    };
    frames.iter().take(last + 1).filter(|frame| frame.kind != Kind::Helper).map(step).collect()
}
