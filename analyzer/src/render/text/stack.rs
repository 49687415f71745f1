//! Stacks, in gperftools' form.

use std::io;

use super::traceback::is_users_script;
use super::{Kind, Page};
use crate::render::words::{count, shorten};
use crate::report::{Location, Process};
use crate::symbolize::stacks::{Cut, Frame, Party, Stacks};

const FRAMES: usize = 24;
/// Of the libraries' frames beneath the user's line, these say what allocated, and what was called.
const INNERMOST: usize = 3;
const OUTERMOST: usize = 2;
const NAME_LENGTH: usize = 200;
const BRIEF_NAME_LENGTH: usize = 60;

impl Page<'_> {
    pub(super) fn stack(&mut self, process: &Process, location: Location) -> io::Result<()> {
        self.stack_with(process, location, true)
    }

    /// Beneath a line of the user's script, what the libraries did is shown only `with_libraries`.
    pub(super) fn stack_with(
        &mut self,
        process: &Process,
        location: Location,
        with_libraries: bool,
    ) -> io::Result<()> {
        let stacks = &self.report.stacks;
        let mut frames: Vec<Frame> = stacks.frames(location.stack.node).skip(location.hidden).collect();
        // What calls `main` is the same in every program.
        if let Some(main) =
            frames.iter().rposition(|frame| frame.function == Some("main")).filter(|_| !self.shows_all())
        {
            frames.truncate(main + 1);
        }
        let user = location.user.and_then(|user| user.checked_sub(location.hidden));
        let script = user.filter(|&user| !self.shows_all() && frames.iter().skip(user).any(is_users_script));
        match script {
            Some(user) => {
                self.traceback(process, &frames[user..])?;
                let beneath = &frames[..user];
                if with_libraries && beneath.iter().any(|frame| frame.place.party != Party::Interpreter) {
                    self.put(
                        Kind::OmittedFrames,
                        "... and beneath the first of those lines (--all shows every frame):",
                    )?;
                    self.frames(process, beneath, Folding::beneath_script(beneath), Some(user))?;
                }
            }
            None if self.shows_all() => self.frames(process, &frames, Folding::none(&frames), user)?,
            None => {
                let folding = Folding::of(&frames, user);
                let interpreters = frames.len() - folding.kept.len() - folding.beneath;
                self.frames(process, &frames, folding, user)?;
                if interpreters != 0 {
                    let folded = count(interpreters as u64, "interpreter frame");
                    self.put(Kind::OmittedFrames, format!("... {folded} folded (--all shows them)"))?;
                }
            }
        }
        match location.stack.cut {
            Some(Cut::TooDeep) => {
                self.put(Kind::OmittedFrames, "... cut: the stack was deeper than the limit")
            }
            Some(Cut::Broken) => {
                self.put(Kind::OmittedFrames, "... cut: the next frame could not be unwound")
            }
            None if frames.is_empty() => self.put(Kind::Frame, "(no frames)"),
            None => Ok(()),
        }
    }

    fn frames(
        &mut self,
        process: &Process,
        frames: &[Frame],
        folding: Folding,
        user: Option<usize>,
    ) -> io::Result<()> {
        let Folding { kept, beneath } = folding;
        // However deep the frames beneath it go, the user's line is shown.
        let above = kept.partition_point(|&index| Some(index) < user);
        let shown = self.limit(FRAMES.max(above + 3)).min(kept.len());
        for (row, &index) in kept[..shown].iter().enumerate() {
            if row == INNERMOST && beneath != 0 {
                self.put(
                    Kind::OmittedFrames,
                    format!("... {} folded", count(beneath as u64, "library frame")),
                )?;
            }
            self.frame(process, &frames[index])?;
        }
        if kept.len() > shown {
            self.put(
                Kind::OmittedFrames,
                format!("... {}", count((kept.len() - shown) as u64, "more frame")),
            )?;
        }
        Ok(())
    }

    pub(super) fn frame(&mut self, process: &Process, frame: &Frame) -> io::Result<()> {
        let address = match frame.place.python {
            true => "python".into(),
            false => format!("{:x}", process.biases.address(frame.place)),
        };
        self.put(Kind::Frame, format!("@ {address} {}", describe(frame, self.limit(NAME_LENGTH), false)))
    }

    pub(super) fn brief(&self, location: Location) -> String {
        brief(&self.report.stacks, location)
    }
}

/// The one frame to look at first.
pub fn brief(stacks: &Stacks, location: Location) -> String {
    let index = location.user.unwrap_or(0).max(location.hidden);
    let frame = stacks.frames(location.stack.node).nth(index);
    frame.map_or_else(|| "(no frames)".into(), |frame| describe(&frame, BRIEF_NAME_LENGTH, true))
}

/// Such as `load engine.cc:235 < main app.cc:9`.
pub fn path(frames: &[Frame]) -> String {
    frames.iter().map(|frame| describe(frame, BRIEF_NAME_LENGTH, true)).collect::<Vec<_>>().join(" < ")
}

/// The frames of a stack that are worth a line.
struct Folding {
    kept: Vec<usize>,
    /// How many are left out after the [`INNERMOST`]. The interpreter's are not among them.
    beneath: usize,
}

impl Folding {
    fn none(frames: &[Frame]) -> Folding {
        Folding { kept: (0..frames.len()).collect(), beneath: 0 }
    }

    fn of(frames: &[Frame], user: Option<usize>) -> Folding {
        let mut kept = Self::none(frames).kept;
        let party = |index: usize| frames[index].place.party;
        // Python frames say all that the interpreter's would, except what it was allocating.
        if let Some(first) = frames.iter().position(|frame| frame.place.python) {
            let allocates = |index: usize| index < first.min(INNERMOST) && party(0) != Party::Library;
            // An interpreter's `main` is often gone from the stack, so its callers are still here.
            let starts =
                |index: usize| frames[index].function.is_some_and(|name| name.starts_with("__libc_start"));
            kept.retain(|&index| party(index) != Party::Interpreter && !starts(index) || allocates(index));
        }
        Folding::without_dispatch(frames, kept, user)
    }

    fn beneath_script(frames: &[Frame]) -> Folding {
        let kept = (0..frames.len()).filter(|&index| frames[index].place.party != Party::Interpreter);
        Folding::without_dispatch(frames, kept.collect(), Some(frames.len()))
    }

    fn without_dispatch(frames: &[Frame], mut kept: Vec<usize>, user: Option<usize>) -> Folding {
        let party = |index: usize| frames[index].place.party;
        let above = kept.partition_point(|&index| Some(index) < user);
        let middle = INNERMOST..above.saturating_sub(OUTERMOST);
        let dispatches =
            middle.len() > 1 && kept[middle.clone()].iter().any(|&index| party(index) == Party::Library);
        let beneath = if dispatches { kept.drain(middle).count() } else { 0 };
        Folding { kept, beneath }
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
