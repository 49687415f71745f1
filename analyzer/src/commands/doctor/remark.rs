//! One line of what `gpuleak doctor` says.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Fine,
    /// Something would be missing from the report.
    Limit,
    /// The gate could not pass.
    Problem,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Level::Fine => "ok",
            Level::Limit => "limit",
            Level::Problem => "problem",
        }
    }

    pub fn says(self, text: impl Into<String>) -> Remark {
        Remark { level: self, text: text.into() }
    }
}

pub struct Remark {
    pub level: Level,
    pub text: String,
}
