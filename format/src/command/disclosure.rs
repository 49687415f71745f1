//! How a user asks for whole command lines.

/// What becomes of the arguments of a run's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disclosure {
    Hidden,
    /// They are in the traces, for patterns to match, and in no output.
    Recorded,
    Shown,
}

impl Disclosure {
    pub const VARIABLE: &str = "GPULEAK_ARGUMENTS";

    /// From the variable's value. Only a clear yes lets a secret out; `None` is a value that says neither.
    pub fn parse(value: &[u8]) -> Option<Disclosure> {
        let is_any = |words: &[&str]| words.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()));
        match () {
            () if is_any(&["", "0", "false", "no", "off"]) => Some(Disclosure::Hidden),
            () if is_any(&["record"]) => Some(Disclosure::Recorded),
            () if is_any(&["1", "true", "yes", "on"]) => Some(Disclosure::Shown),
            () => None,
        }
    }

    /// The variable's value for it.
    pub fn value(self) -> &'static str {
        match self {
            Disclosure::Hidden => "0",
            Disclosure::Recorded => "record",
            Disclosure::Shown => "1",
        }
    }
}
