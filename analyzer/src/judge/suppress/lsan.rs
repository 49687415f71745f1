//! `leak:PATTERN`, which matches a part of any frame's function, source file or module.

use super::frames::{Kind, Named};
use crate::knowledge::Patterns;

#[derive(Debug)]
pub struct Rule {
    whole: Patterns,
    /// For a pattern that goes on into a parameter list, its part before that.
    name: Option<Patterns>,
}

impl Rule {
    pub fn new(pattern: &str) -> Rule {
        let opens = |&(at, _): &(usize, &str)| at > 0 && !pattern[at..].starts_with("(anonymous");
        let name = pattern.match_indices('(').find(opens).map(|(at, _)| &pattern[..at]);
        let name = name.filter(|name| !name.ends_with(['*', '^', ' ']));
        Rule { whole: compile(pattern), name: name.map(|name| compile(&format!("{name}$"))) }
    }

    pub fn matches(&self, frame: &Named) -> bool {
        let texts = [&frame.function, &frame.signature, &frame.source, &frame.module];
        let parameters_unknown = matches!(frame.kind, Kind::Inlined | Kind::Allocator);
        let by_name = self.name.as_ref().zip(frame.function.as_ref()).filter(|_| parameters_unknown);
        frame.kind != Kind::Helper && texts.into_iter().flatten().any(|text| self.whole.matches(text))
            || by_name.is_some_and(|(name, function)| name.matches(function))
    }
}

/// `^` ties a pattern to the start of a text. `$` ties it to the end, and ends the pattern.
fn compile(pattern: &str) -> Patterns {
    let (start, pattern) = pattern.strip_prefix('^').map_or(("*", pattern), |rest| ("", rest));
    let (pattern, end) = pattern.split_once('$').map_or((pattern, "*"), |(before, _)| (before, ""));
    vec![format!("{start}{pattern}{end}")].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_substring_unless_tied() {
        let frame = Named { function: Some("net::Cache::add".into()), ..Named::default() };
        let matches = |pattern: &str| Rule::new(pattern).matches(&frame);
        assert!(["Cache", "^net::", "add$", "n*C*d", "^net::Cache::add$", "*"].into_iter().all(matches));
        assert!(!["cache", "^Cache", "Cache$", "add*net", "C?che"].into_iter().any(matches));
    }

    #[test]
    fn parameters_count_where_they_are_known() {
        let function = Some("Cache::add".to_owned());
        let called = Named {
            function: function.clone(),
            signature: Some("Cache::add(int)".into()),
            ..Named::default()
        };
        let inlined = Named { function, kind: Kind::Inlined, ..Named::default() };
        assert!(Rule::new("add(int)").matches(&called) && !Rule::new("add(char)").matches(&called));
        assert!(Rule::new("add(char)").matches(&inlined));
        assert!(!Rule::new("Cache(int)").matches(&inlined) && !Rule::new("*(int)").matches(&inlined));
    }
}
