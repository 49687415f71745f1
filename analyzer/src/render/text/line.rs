//! One line of the text report, with what it is. Colours and other formats go by that, and never by its words.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The first line, of a clean run.
    Good,
    /// The first line, of an inconclusive run.
    Doubtful,
    /// The first line, after leaks or a lack of memory.
    Bad,
    /// The heading of a leak.
    Leak,
    Heading,
    Body,
    /// It stands for entries that are left out.
    Omission,
    Frame,
    /// It stands for frames that are left out.
    OmittedFrames,
}

impl Kind {
    pub fn is_in_stack(self) -> bool {
        matches!(self, Kind::Frame | Kind::OmittedFrames)
    }

    pub fn style(self) -> Style {
        match self {
            Kind::Good => AnsiColor::Green.on_default().bold(),
            Kind::Doubtful => AnsiColor::Yellow.on_default().bold(),
            Kind::Bad => AnsiColor::Red.on_default().bold(),
            Kind::Leak => AnsiColor::Red.on_default(),
            Kind::Heading => Style::new().bold(),
            Kind::Omission | Kind::OmittedFrames => Style::new().dimmed(),
            Kind::Body | Kind::Frame => Style::new(),
        }
    }
}

#[derive(Clone)]
pub struct Line {
    pub kind: Kind,
    /// It has no control characters.
    pub text: String,
}

impl Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.kind.is_in_stack() {
            out.write_str("\t")?;
        }
        out.write_str(&self.text)
    }
}
