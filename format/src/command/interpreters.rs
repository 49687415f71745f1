//! How interpreters are told what to run.
//!
//! Only the options after which a script can follow are listed. Any other ends the search, since the next
//! word could be code, as after `-c`, or a value, or the first argument of code that was given already.

/// The lists have a space between their words.
pub struct Interpreter {
    /// Each may be followed by a version.
    names: &'static str,
    /// Letters without a value, which may share one dash.
    flags: &'static str,
    /// Letters that take the rest of their word as a value.
    joined: &'static str,
    /// Whole words that take no further word. A last `*` stands for any text.
    complete: &'static str,
    /// Options whose value is the next word, or for a long one follows `=`.
    valued: &'static str,
    /// Options that the script or module follows.
    naming: &'static str,
    /// Whether the first word that is no option names a script, and is not itself the code.
    bare_script: bool,
}

const PLAIN: Interpreter =
    Interpreter { names: "", flags: "", joined: "", complete: "", valued: "", naming: "", bare_script: true };

const INTERPRETERS: &[Interpreter] = &[
    Interpreter {
        names: "python pypy platform-python",
        flags: "bBdEiIOPqRsStuvx",
        joined: "WXm",
        valued: "-W -X --check-hash-based-pycs",
        naming: "-m --",
        ..PLAIN
    },
    Interpreter {
        names: "sh ash bash dash ksh mksh zsh",
        flags: "aCefhilmnpuvx",
        complete: "--login --noprofile --norc --posix --verbose",
        valued: "-o --init-file --rcfile",
        naming: "--",
        ..PLAIN
    },
    Interpreter { names: "perl", flags: "alnpsStTUwWX", joined: "iImM", valued: "-I", naming: "--", ..PLAIN },
    Interpreter {
        names: "ruby",
        flags: "adlnpsSvw",
        joined: "CEiIrW",
        complete: "--disable-gems --disable=* --enable=* --jit --yjit",
        valued: "-C -E -I -r",
        naming: "--",
        ..PLAIN
    },
    Interpreter {
        names: "node nodejs",
        complete: "--enable-source-maps --expose-gc --inspect --inspect=* --inspect-brk --inspect-brk=* \
                   --max-old-space-size=* --max_old_space_size=* --no-deprecation --no-warnings --trace-warnings",
        valued: "-r --require --import --loader --env-file --title",
        naming: "--",
        ..PLAIN
    },
    Interpreter {
        names: "java",
        complete: "-D* -X* -agentlib:* -agentpath:* -javaagent:* -verbose* -ea -ea:* -da -da:* -server \
                   --enable-preview",
        valued: "-cp -classpath --class-path -p --module-path --add-exports --add-modules --add-opens \
                 --enable-native-access",
        naming: "-jar -m --module",
        ..PLAIN
    },
    Interpreter { names: "php", flags: "nq", joined: "cdf", valued: "-c -d", naming: "-f", ..PLAIN },
    Interpreter { names: "lua luajit", flags: "EivW", joined: "l", valued: "-l", ..PLAIN },
    Interpreter {
        names: "julia",
        flags: "iq",
        joined: "Opt",
        complete: "--project --project=* --startup-file=*",
        valued: "-p -t --procs --threads",
        ..PLAIN
    },
    Interpreter { names: "Rscript", complete: "--vanilla --verbose", ..PLAIN },
    Interpreter { names: "tclsh wish", ..PLAIN },
    Interpreter {
        names: "awk gawk mawk nawk",
        joined: "fFv",
        valued: "-F -v",
        naming: "-f",
        bare_script: false,
        ..PLAIN
    },
];

/// What one word is to an interpreter that has not found its script yet.
pub enum Role<'a> {
    /// An option, with its value if it has one.
    Complete,
    /// An option whose value is the next word.
    TakesNext,
    /// The next word is the script. The option is kept with it.
    NamesNext(&'static str),
    Names(Option<&'static str>, &'a [u8]),
}

impl Interpreter {
    /// The one at `path`, such as `/usr/bin/python3.13t`.
    pub fn at(path: &[u8]) -> Option<&'static Interpreter> {
        let file = path.rsplit(|&byte| byte == b'/').next()?;
        let is_version = |rest: &[u8]| {
            rest.first().is_none_or(u8::is_ascii_digit)
                && rest.iter().all(|byte| b"0123456789.dmt".contains(byte))
        };
        let is_named = |name: &[u8]| file.strip_prefix(name).is_some_and(is_version);
        INTERPRETERS.iter().find(|interpreter| find(interpreter.names, is_named).is_some())
    }

    /// `None` where no script can be told from here on.
    pub fn role<'a>(&self, word: &'a [u8]) -> Option<Role<'a>> {
        let covers =
            |option: &[u8]| option.strip_suffix(b"*").map_or(option == word, |start| word.starts_with(start));
        let has_value = |option: &[u8]| {
            option.starts_with(b"--") && word.strip_prefix(option).is_some_and(|rest| rest.starts_with(b"="))
        };
        if find(self.complete, covers).or_else(|| find(self.valued, has_value)).is_some() {
            return Some(Role::Complete);
        }
        self.alone(word).or_else(|| match word {
            // A shell's `+o` takes a value, and Java's `@file` may hold the class.
            b"-" | [b'+' | b'@', ..] => None,
            [b'-', letters @ ..] => self.letters(letters),
            _ => self.bare_script.then_some(Role::Names(None, word)),
        })
    }

    /// An option whose value is still to come.
    fn alone(&self, word: &[u8]) -> Option<Role<'static>> {
        let naming = find(self.naming, |option| option == word).map(Role::NamesNext);
        naming.or_else(|| find(self.valued, |option| option == word).map(|_| Role::TakesNext))
    }

    /// What follows the dash in `-uB`, `-Wignore` or `-Impip`.
    fn letters<'a>(&self, letters: &'a [u8]) -> Option<Role<'a>> {
        let flags = letters.iter().take_while(|letter| self.flags.as_bytes().contains(letter)).count();
        let Some((&letter, value)) = letters.get(flags..)?.split_first() else { return Some(Role::Complete) };
        let alone = self.alone(&[b'-', letter]);
        match alone {
            Some(_) if value.is_empty() => alone,
            _ if !self.joined.as_bytes().contains(&letter) => None,
            Some(Role::NamesNext(option)) => Some(Role::Names(Some(option), value)),
            _ => Some(Role::Complete),
        }
    }
}

fn find(list: &'static str, is_wanted: impl Fn(&[u8]) -> bool) -> Option<&'static str> {
    list.split_ascii_whitespace().find(|word| is_wanted(word.as_bytes()))
}
