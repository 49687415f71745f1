//! Turns a symbol into the name that reports show: qualified, with no parameters or return type.

use std::fmt::{self, Write};

use cpp_demangle::DemangleOptions;

use crate::knowledge::is_clone_suffix;

/// Back-references let a short symbol stand for a name of exponential length.
pub const MAX_NAME_BYTES: usize = 64 << 10;

/// What may follow a method's parameters, in order.
const QUALIFIERS: [&str; 4] = [" const", " volatile", " &&", " &"];

/// The name of a C, C++ or Rust symbol. One that the demanglers can't handle stays mangled.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_clone_suffixes(symbol.split_once('@').map_or(symbol, |(name, _version)| name));
    // glibc calls its own functions through `__GI_` aliases, which its DWARF gives as their names.
    rust(symbol).or_else(|| cpp(symbol)).unwrap_or_else(|| symbol.trim_start_matches("__GI_").to_owned())
}

/// Other dots stay: they are part of Go's names.
fn without_clone_suffixes(mut symbol: &str) -> &str {
    while let Some((name, suffix)) = symbol.rsplit_once('.')
        && !name.is_empty()
        && is_clone_suffix(suffix)
    {
        symbol = name;
    }
    symbol
}

fn rust(symbol: &str) -> Option<String> {
    // Rust's legacy symbols are valid C++ ones too. Only their hash tells them apart.
    let hashed = || symbol.rsplit_once("17h").is_some_and(|(_, hash)| hash.as_bytes().get(16) == Some(&b'E'));
    if !(symbol.starts_with("_R") || symbol.starts_with("_ZN") && hashed()) {
        return None;
    }
    let mut name = Bounded::default();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(name.0)
}

fn cpp(symbol: &str) -> Option<String> {
    let encoding = symbol.strip_prefix("_Z")?;
    let symbol = format!("_Z{}", thunk_target(encoding).unwrap_or(encoding));
    // The demangler can't read every signature, such as `make_shared`'s from GCC 12. Only the name is needed.
    let (parsed, _signature) = cpp_demangle::Symbol::with_tail(symbol.as_bytes()).ok()?;
    let options = DemangleOptions::new().no_params().no_return_type();
    let mut name = Bounded::default();
    parsed.structured_demangle(&mut name, &options).ok()?;
    // The demangler keeps the qualifiers of a local class's method, even without its parameters.
    Some(simplify(QUALIFIERS.iter().rev().fold(&name.0, |text, qualifier| text.trim_end_matches(qualifier))))
}

/// A thunk is `Th` and one offset, or `Tv` and two, before the method that it adjusts `this` for.
fn thunk_target(encoding: &str) -> Option<&str> {
    let offsets = match encoding.get(..2)? {
        "Th" => 1,
        "Tv" => 2,
        _ => return None,
    };
    encoding.splitn(offsets + 1, '_').nth(offsets)
}

/// Drops what the demangler and DWARF spell differently: ABI tags, the parameters of enclosing
/// functions, and those and the number of a lambda.
pub fn simplify(name: &str) -> String {
    let mut out = String::with_capacity(name.len());
    let mut opened = Vec::new();
    let mut rest = name;
    while let Some(at) = rest.find(['(', ')', '[']) {
        let (before, mark, after) = (&rest[..at], rest.as_bytes()[at], &rest[at + 1..]);
        out.push_str(before);
        rest = after;
        match mark {
            b'[' => match after.strip_prefix("abi:").and_then(|tag| tag.split_once(']')) {
                Some((_, after)) => rest = after,
                None => out.push('['),
            },
            b'(' => {
                opened.push(out.len());
                out.push('(');
            }
            _ => match opened.pop().and_then(|open| drop_parameters(&mut out, open, after)) {
                Some(after) => rest = after,
                None => out.push(')'),
            },
        }
    }
    out + rest
}

/// If the parentheses from `open` to the end of `out` are to go, cuts them off and gives the
/// text to continue with.
fn drop_parameters<'a>(out: &mut String, open: usize, after: &'a str) -> Option<&'a str> {
    let (owner, inside) = out.split_at_checked(open)?;
    for (opening, closing) in [("{lambda", '}'), ("<lambda", '>')] {
        if let Some(scope) = owner.strip_suffix(opening) {
            let (_, after) = after.split_once(closing)?;
            out.truncate(scope.len());
            out.push_str("{lambda}");
            return Some(after);
        }
    }
    let after = QUALIFIERS.iter().fold(after, |text, qualifier| text.trim_start_matches(qualifier));
    let part_of_name = inside == "(anonymous namespace"
        || owner.ends_with("::operator")
        || owner.trim_end().ends_with("decltype");
    (after.starts_with("::") && !part_of_name).then(|| {
        out.truncate(open);
        after
    })
}

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}
