//! A `Memcheck:Leak` rule, which matches a stack from its innermost frame on.

use std::rc::Rc;

use wildmatch::WildMatch;

use super::frames::{Kind, Named};
use crate::report::Verdict;
use crate::symbolize::demangle;

/// Where Valgrind's own allocator lies, on Debian and on Fedora, now and in older releases, on each processor.
const PRELOADS: [&str; 6] = [
    "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so",
    "/usr/lib/x86_64-linux-gnu/valgrind/vgpreload_memcheck-amd64-linux.so",
    "/usr/lib64/valgrind/vgpreload_memcheck-amd64-linux.so",
    "/usr/libexec/valgrind/vgpreload_memcheck-arm64-linux.so",
    "/usr/lib/aarch64-linux-gnu/valgrind/vgpreload_memcheck-arm64-linux.so",
    "/usr/lib64/valgrind/vgpreload_memcheck-arm64-linux.so",
];
/// What Valgrind calls a function or a module that it can't name.
const UNNAMED: &str = "???";

#[derive(Debug)]
pub struct Rule {
    pub verdicts: Vec<Verdict>,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub enum Step {
    /// `...`: any number of frames.
    Any,
    /// `fun:`, and the name that it stands for if it is a whole mangled symbol.
    Function(WildMatch, Option<String>),
    /// `obj:`
    Module(WildMatch),
    /// `src:`, with or without a line.
    Source(WildMatch, Option<u32>),
}

impl Step {
    pub fn parse(line: &str) -> Option<Step> {
        if line == "..." {
            return Some(Step::Any);
        }
        let (kind, pattern) = line.split_once(':')?;
        let pattern = Some(pattern.trim()).filter(|pattern| !pattern.is_empty())?;
        Some(match kind.trim() {
            "fun" => {
                let symbol = pattern.split('@').next().filter(|name| !name.is_empty()).unwrap_or(pattern);
                let whole = symbol.starts_with("_Z") && !symbol.contains(['*', '?']);
                Step::Function(WildMatch::new(symbol), whole.then(|| demangle(symbol)))
            }
            "obj" => Step::Module(WildMatch::new(pattern)),
            "src" => match pattern.rsplit_once(':') {
                Some((file, line)) => Step::Source(WildMatch::new(file), Some(line.trim().parse().ok()?)),
                None => Step::Source(WildMatch::new(pattern), None),
            },
            _ => return None,
        })
    }

    fn matches(&self, frame: &Named) -> bool {
        match self {
            Step::Any => true,
            Step::Function(pattern, name) => {
                frame.symbols.iter().any(|symbol| pattern.matches(symbol))
                    || pattern.matches(frame.function.as_deref().unwrap_or(UNNAMED))
                    || frame.kind == Kind::Inlined && name.is_some() && *name == frame.function
            }
            Step::Module(pattern) if matches!(frame.kind, Kind::Allocator | Kind::Helper) => {
                PRELOADS.iter().any(|path| pattern.matches(path))
            }
            Step::Module(pattern) => pattern.matches(frame.module.as_deref().unwrap_or(UNNAMED)),
            Step::Source(pattern, line) => frame.source.as_deref().is_some_and(|path| {
                let name = path.rsplit('/').next().unwrap_or(path);
                (pattern.matches(name) || pattern.matches(path)) && line.is_none_or(|_| *line == frame.line)
            }),
        }
    }
}

impl Rule {
    /// A rule may leave out the frames that Valgrind doesn't always have: inlined ones, Python's
    /// and the allocator's helpers.
    pub fn matches(&self, verdict: Verdict, frames: &[Rc<Named>]) -> bool {
        if !self.verdicts.contains(&verdict) {
            return false;
        }
        // Whether the steps so far can have used up just this many frames.
        let mut reached = vec![false; frames.len() + 1];
        reached[0] = true;
        for step in &self.steps {
            let any = matches!(step, Step::Any);
            for (index, frame) in frames.iter().enumerate() {
                let skips = any || matches!(frame.kind, Kind::Inlined | Kind::Python | Kind::Helper);
                reached[index + 1] |= reached[index] && skips;
            }
            if !any {
                for (index, frame) in frames.iter().enumerate().rev() {
                    reached[index + 1] = reached[index] && step.matches(frame);
                }
                reached[0] = false;
            }
            if !reached.contains(&true) {
                return false;
            }
        }
        true
    }
}
