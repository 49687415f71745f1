//! Stacks, in gperftools' form.

use std::io;

use super::Page;
use crate::render::words::{count, shorten};
use crate::report::{Location, Process};
use crate::stacks::{Cut, Frame};

const FRAMES: usize = 24;
const NAME_LENGTH: usize = 200;
const BRIEF_NAME_LENGTH: usize = 60;

impl Page<'_> {
    pub(super) fn stack(&mut self, process: &Process, location: Location) -> io::Result<()> {
        let stacks = &self.report.stacks;
        let mut frames: Vec<Frame> = stacks.frames(location.stack.node).skip(location.hidden).collect();
        // What calls `main` is the same in every program.
        if let Some(main) =
            frames.iter().rposition(|frame| frame.function == Some("main")).filter(|_| !self.all)
        {
            frames.truncate(main + 1);
        }
        // However deep the libraries' frames go, the user's line is shown.
        let shown =
            self.limit(FRAMES.max(location.user.map_or(0, |user| user.saturating_sub(location.hidden) + 3)));
        for frame in frames.iter().take(shown) {
            let address = process.biases.address(frame.place);
            self.tabbed(format!("@ {address:x} {}", describe(frame, self.limit(NAME_LENGTH), false)))?;
        }
        if frames.len() > shown {
            self.tabbed(format!("... {}", count((frames.len() - shown) as u64, "more frame")))?;
        }
        match location.stack.cut {
            Some(Cut::TooDeep) => self.tabbed("... cut: the stack was deeper than the limit"),
            Some(Cut::Broken) => self.tabbed("... cut: the next frame could not be unwound"),
            None if frames.is_empty() => self.tabbed("(no frames)"),
            None => Ok(()),
        }
    }

    /// The one frame to look at first.
    pub(super) fn brief(&self, location: Location) -> String {
        let index = location.user.unwrap_or(0).max(location.hidden);
        let frame = self.report.stacks.frames(location.stack.node).nth(index);
        frame.map_or_else(|| "(no frames)".into(), |frame| describe(&frame, BRIEF_NAME_LENGTH, true))
    }
}

fn describe(frame: &Frame, name_length: usize, brief: bool) -> String {
    let module = frame.file.map(|file| format!("{}+{:#x}", file.name, frame.place.address));
    let module = module.unwrap_or_else(|| "(generated code)".into());
    let source = frame.source.map(|path| {
        let path = if brief { path.rsplit('/').next().unwrap_or(path) } else { path };
        frame.line.map_or_else(|| path.into(), |line| format!("{path}:{line}"))
    });
    match (frame.function.map(|function| shorten(function, name_length)), source) {
        (Some(function), Some(source)) => format!("{function} {source}"),
        (Some(function), None) => format!("{function} {module}"),
        (None, Some(source)) => format!("{module} {source}"),
        (None, None) => module,
    }
}
