//! Shorter names for JSON, which repeats each frame in every stack that has it.

use std::borrow::Cow;

use crate::symbolize::stacks::{Frame, Party};

/// A shorter name keeps its template arguments, which can be all that tells two functions apart.
const LONG_NAME: usize = 120;

pub fn function<'a>(frame: &Frame<'a>) -> Option<Cow<'a, str>> {
    let name = frame.function?;
    let short = (name.len() > LONG_NAME && !frame.place.python).then(|| without_arguments(name)).flatten();
    Some(short.map_or(name.into(), Cow::from))
}

/// The interpreter's files are named from the top of its source tree. The rest of such a path is a
/// folder on the machine that built it.
pub fn source<'a>(frame: &Frame<'a>) -> Option<&'a str> {
    let path = frame.source?;
    Some(within_cpython(path).filter(|_| frame.place.party == Party::Interpreter).unwrap_or(path))
}

fn within_cpython(path: &str) -> Option<&str> {
    let top = path.rfind("/Python-3.").or_else(|| path.rfind("/python-3."))?;
    Some(path[top + 1..].split_once('/')?.1)
}

/// Each list of template arguments becomes `<...>`. `None` if the brackets don't pair.
fn without_arguments(name: &str) -> Option<String> {
    let (mut short, mut depth) = (String::new(), 0usize);
    for (index, letter) in name.char_indices() {
        let before = &name[..index];
        let is_operator = before.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match letter {
            // Rust names a trait's method `<Type as Trait>::method`.
            '<' if index == 0 => return None,
            '<' if !is_operator => {
                short.push_str(if depth == 0 { "<...>" } else { "" });
                depth += 1;
            }
            '>' if !is_operator && !before.ends_with('-') => depth = depth.checked_sub(1)?,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
    }
    (depth == 0).then_some(short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn template_arguments_go_and_operators_stay() {
        let short = without_arguments("a::B<c<d>, e<&f::operator-> > >::operator<< <int>");
        assert_eq!(short.as_deref(), Some("a::B<...>::operator<< <...>"));
        assert_eq!(without_arguments("f<(1)>(2)>"), None);
        assert_eq!(without_arguments("<a::B as c::D>::e"), None);
    }

    #[test]
    fn the_interpreters_files_start_at_its_source_tree() {
        assert_eq!(within_cpython("/build/Python-3.11.7/Objects/call.c"), Some("Objects/call.c"));
        assert_eq!(within_cpython("./Objects/call.c"), None);
    }
}
