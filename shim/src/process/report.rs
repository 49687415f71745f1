//! `GPULEAK_REPORT`: the analyzer's report, printed as the main program ends.

use crate::loader::{self, Library};
use crate::settings::{self, Settings};
use crate::store::scratch::Scratch;
use crate::sys::task;
use crate::sys::text::{Text, file_name};

/// Runs the analyzer on this run's traces, with its output on stderr.
#[inline(never)]
pub fn print(settings: &Settings) -> Option<()> {
    if !settings.stderr_is_intact() {
        return Some(());
    }
    let mut environment = Scratch::new();
    environment.extend(
        settings::entries()
            .filter(|entry| !entry.starts_with(b"LD_PRELOAD="))
            .map(|entry| entry.as_ptr().cast()),
    )?;
    environment.push(core::ptr::null())?;

    let shim = Library::holding(loader::shim_range().start)?;
    let beside = shim.name().strip_suffix(file_name(shim.name()))?;
    let search = settings::variable("PATH").unwrap_or_default().split(|&byte| byte == b':');
    let run = Text::<20>::of(format_args!("{:016x}", settings.lineage.run));
    let mut program = Text::<1024>::new();
    core::iter::once(beside).chain(search).filter(|folder| !folder.is_empty()).find_map(|folder| {
        program.truncate(0).push(folder).push(b"/gpuleak");
        let words =
            [program.c_str(), c"report", settings.folder_path(), c"--run", run.c_str(), c"--own-ranks"];
        let arguments: [_; 7] =
            core::array::from_fn(|index| words.get(index).map_or(core::ptr::null(), |word| word.as_ptr()));
        // SAFETY: both lists are C strings, and end in a null pointer.
        unsafe { task::run_on_stderr(program.c_str(), &arguments, &environment) }
    })
}
