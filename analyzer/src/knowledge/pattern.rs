//! Names with wildcards.
//!
//! Each function is matched against some 270 patterns. `wildmatch`, which serves elsewhere, takes six times
//! as long over that.

use memchr::memmem::Finder;
use serde::Deserialize;

/// A list of patterns. Each matches a whole text, and a `*` in it stands for any run of characters.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Patterns(Vec<Pattern>);

/// The texts before, between and after the stars.
#[derive(Debug)]
struct Pattern {
    head: String,
    middle: Vec<Finder<'static>>,
    /// `None` if there is no star.
    tail: Option<String>,
}

impl From<Vec<String>> for Patterns {
    fn from(patterns: Vec<String>) -> Self {
        Patterns(patterns.iter().map(|pattern| Pattern::new(pattern)).collect())
    }
}

impl Patterns {
    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text.as_bytes()))
    }
}

impl Pattern {
    fn new(pattern: &str) -> Pattern {
        let mut parts = pattern.split('*');
        let (head, tail) = (parts.next().unwrap_or_default().into(), parts.next_back().map(String::from));
        Pattern { head, middle: parts.map(|part| Finder::new(part).into_owned()).collect(), tail }
    }

    fn matches(&self, text: &[u8]) -> bool {
        let Some(rest) = without(&self.head, text.split_at_checked(self.head.len())) else { return false };
        let Some(tail) = &self.tail else { return rest.is_empty() };
        let end = rest.len().checked_sub(tail.len()).map(|start| (&rest[start..], &rest[..start]));
        let Some(rest) = without(tail, end) else { return false };
        let mut parts = self.middle.iter();
        parts.try_fold(rest, |rest, part| Some(&rest[part.find(rest)? + part.needle().len()..])).is_some()
    }
}

/// The second of two pieces, if the first is `part`, whose length it has.
fn without<'a>(part: &str, pieces: Option<(&[u8], &'a [u8])>) -> Option<&'a [u8]> {
    // Nearly every part fails within a few letters, which is sooner than a call of `memcmp` returns.
    pieces.filter(|(piece, _)| part.bytes().zip(*piece).all(|(a, b)| a == *b)).map(|(_, rest)| rest)
}

/// Whether compilers or BOLT append it, after a dot, to a copy or a part of a function.
pub fn is_clone_suffix(word: &str) -> bool {
    const WORDS: &str =
        "cold org part isra constprop lto_priv localalias _omp_fn llvm __uniq __part specialized abi0";
    word.bytes().all(|byte| byte.is_ascii_digit()) || WORDS.split(' ').any(|each| each == word)
}

/// Where a compiler's suffix begins. In Go's names, such as `main.(*Model).Run`, the other dots belong.
fn suffix_at(name: &str) -> Option<usize> {
    let is_target = |word: &str| {
        matches!(word, "default" | "resolver")
            || ["arch_", "avx", "sse"].iter().any(|set| word.starts_with(set))
    };
    let is_cpp = name.contains("::") || name.starts_with('_');
    name.match_indices('.').map(|(dot, _)| dot).find(|dot| {
        let word = name[dot + 1..].split('.').next().unwrap_or_default();
        is_cpp || is_clone_suffix(word) || is_target(word)
    })
}

/// A function's name as the patterns expect it: without template arguments, ABI tags, anonymous
/// namespaces, a compiler's suffix or the prefix of one of glibc's internal aliases.
pub fn plain_name(function: &str) -> String {
    let function = function.strip_prefix("__GI_").unwrap_or(function);
    // Rust names a trait's method `<Type as Trait>::method`.
    let function = function.strip_prefix('<').unwrap_or(function);
    let mut name = String::with_capacity(function.len().min(128));
    let mut depth = 0usize;
    let mut start = 0;
    for bracket in memchr::memchr2_iter(b'<', b'>', function.as_bytes()) {
        if depth == 0 {
            name.push_str(&function[start..bracket]);
        }
        start = bracket + 1;
        match &function[bracket..start] {
            sign if depth == 0 && name.trim_end_matches(['<', '>', '-']).ends_with("operator") => {
                name.push_str(sign);
            }
            "<" => depth += 1,
            _ => depth = depth.saturating_sub(1),
        }
    }
    if depth == 0 {
        name.push_str(&function[start..]);
    }
    for suffix in [" [clone", "[abi:", "@"] {
        name.truncate(name.find(suffix).unwrap_or(name.len()));
    }
    name.truncate(suffix_at(&name).unwrap_or(name.len()));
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
            ("blend.avx2", "blend"),
            ("example.com/app.(*Model).Run.func1", "example.com/app.(*Model).Run.func1"),
            ("runtime.asmcgocall.abi0", "runtime.asmcgocall"),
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
