//! Names with wildcards.

use serde::Deserialize;

/// A list of patterns. Each matches a whole text, and a `*` in it stands for any run of characters.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Patterns(Vec<Vec<String>>);

impl From<Vec<String>> for Patterns {
    fn from(patterns: Vec<String>) -> Self {
        Patterns(patterns.iter().map(|pattern| pattern.split('*').map(String::from).collect()).collect())
    }
}

impl Patterns {
    pub fn matches(&self, text: &str) -> bool {
        // Nearly every pattern fails at its first letter, and comparing more takes a call.
        let may_match =
            |parts: &[String]| parts[0].bytes().next().is_none_or(|first| Some(first) == text.bytes().next());
        self.0.iter().any(|parts| may_match(parts) && parts_match(parts, text))
    }
}

fn parts_match(parts: &[String], text: &str) -> bool {
    let [first, middle @ .., last] = parts else { return parts.first().is_some_and(|only| only == text) };
    let rest = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
    let after = |rest: &str, part: &String| rest.find(part.as_str()).map(|found| found + part.len());
    rest.and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(&rest[after(rest, part)?..])))
        .is_some()
}

/// A function's name as the patterns expect it: without template arguments, ABI tags, anonymous
/// namespaces, a compiler's suffix or the prefix of one of glibc's internal aliases.
pub fn plain_name(function: &str) -> String {
    let function = function.strip_prefix("__GI_").unwrap_or(function);
    // Rust names a trait's method `<Type as Trait>::method`.
    let function = function.strip_prefix('<').unwrap_or(function);
    let mut name = String::with_capacity(function.len().min(128));
    let mut depth = 0usize;
    for character in function.chars() {
        match character {
            '<' | '>' if depth == 0 && name.trim_end_matches(['<', '>', '-']).ends_with("operator") => {
                name.push(character);
            }
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => name.push(character),
            _ => {}
        }
    }
    for suffix in [" [clone", "[abi:", ".", "@"] {
        name.truncate(name.find(suffix).unwrap_or(name.len()));
    }
    if name.contains('(') { name.replace("(anonymous namespace)::", "") } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_whole_text() {
        let matches = |pattern: &str, text| Patterns::from(vec![pattern.to_owned()]).matches(text);
        assert!(matches("a::b", "a::b") && !matches("a::b", "a::bc") && !matches("a::b", "xa::b"));
        assert!(
            matches("*/envs/*/lib/*", "/opt/envs/x/lib/liby.so")
                && !matches("*/lib/*/envs/*", "/envs/x/lib/")
        );
        assert!(matches("ab*ba", "abba") && !matches("ab*ba", "aba"));
    }

    #[test]
    fn decorations_leave_a_name() {
        for (function, plain) in [
            ("std::vector<int, std::allocator<int> >::push_back", "std::vector::push_back"),
            ("c10::(anonymous namespace)::Pool::take[abi:cxx11] [clone .cold]", "c10::Pool::take"),
            ("std::operator<<", "std::operator<<"),
            ("__GI__IO_file_doallocate.part.0", "_IO_file_doallocate"),
            (
                "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
                "alloc::vec::Vec as core::clone::Clone::clone",
            ),
        ] {
            assert_eq!(plain_name(function), plain);
        }
    }
}
