//! What is kept of a command line. Any argument may be a secret, so by default that is only the program
//! and, for an interpreter, its script or module.

mod disclosure;
mod interpreters;

pub use disclosure::Disclosure;
use interpreters::{Interpreter, Role};

/// A command without its arguments, such as `./app`, `python train.py` or `java -jar app.jar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outline<'a> {
    pub program: &'a [u8],
    /// What introduces `script`, such as `-m`.
    option: Option<&'static str>,
    script: Option<&'a [u8]>,
}

impl<'a> Outline<'a> {
    /// `line` has a NUL after each word.
    ///
    /// A process can put a title with its arguments in place of its first word, and a script's name can be quoted
    /// together with its arguments. So a word with a space or `=` is kept only if `is_file` says that it names
    /// a file. Failing that, the program is what comes before those.
    pub fn of(line: &'a [u8], mut is_file: impl FnMut(&[u8]) -> bool) -> Self {
        let ends_name = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'=';
        let mut is_name = |word: &[u8]| !word.iter().any(ends_name) || is_file(word);
        let mut words = line.split(|&byte| byte == 0);
        let first = words.next().unwrap_or_default();
        if !is_name(first) {
            return Outline {
                program: first.split(ends_name).next().unwrap_or_default(),
                option: None,
                script: None,
            };
        }
        let found = Interpreter::at(first).and_then(|interpreter| script(interpreter, words));
        let found = found.filter(|(_, script)| is_name(script));
        Outline {
            program: first,
            option: found.and_then(|found| found.0),
            script: found.map(|found| found.1),
        }
    }

    /// As a line of its own, with a NUL after each word.
    pub fn bytes(self) -> impl Iterator<Item = u8> {
        let words = [Some(self.program), self.option.map(str::as_bytes), self.script];
        words.into_iter().flatten().flat_map(|word| word.iter().copied().chain([0]))
    }
}

/// The script or module among an interpreter's arguments, with the option that names it.
fn script<'a>(
    interpreter: &Interpreter,
    mut words: impl Iterator<Item = &'a [u8]>,
) -> Option<(Option<&'static str>, &'a [u8])> {
    let (option, script) = loop {
        let word = words.next()?;
        match interpreter.role(word)? {
            Role::Complete => {}
            Role::TakesNext => _ = words.next(),
            Role::NamesNext(option) => break (Some(option), words.next()?),
            Role::Names(option, script) => break (option, script),
        }
    };
    (!matches!(script, [] | [b'-', ..])).then_some((option, script))
}

#[cfg(test)]
mod tests;
