//! The environment's say, read once, and what is passed on to child processes.

pub mod environment;
pub mod inherited_filters;
mod launchers;
mod lineage;

pub use environment::{entries, variable};
pub use lineage::Identity;

use crate::store::arena::{SPARSE, Slot};
use crate::sys::file;
use crate::sys::text::{Text, number};
use core::ffi::CStr;
use environment::value_in;
use gpuleak_format::Disclosure;
use lineage::Lineage;

pub const OUT_VARIABLE: &str = "GPULEAK_OUT";
const DEFAULT_DEPTH: usize = 512;
const MAX_DEPTH: usize = 4096;

#[derive(Clone, Copy)]
pub enum Mode {
    Full,
    Sampled,
    Gpu,
}

pub struct Settings {
    /// `GPULEAK_OUT=` and an absolute path.
    out: Text<4096>,
    /// The same for the run's variable.
    run_entry: Text<192>,
    pub lineage: Lineage,
    pub quiet: bool,
    pub report: bool,
    /// Whether to record the whole command line.
    pub arguments: bool,
    pub nvml: bool,
    /// Whether the program may be stopped in mid-run, to look for Python's holders.
    pub holders: bool,
    pub check_unwinder: bool,
    pub depth: usize,
    pub mode: Mode,
    /// Which file stderr was at the start. The program may close it, and reuse the number.
    stderr: Option<(u64, u64)>,
}

static SETTINGS: Slot<Settings> = Slot::new();

pub fn get() -> Option<&'static Settings> {
    SETTINGS.get().or_else(|| Some(SETTINGS.set(read()?)))
}

#[cold]
#[inline(never)]
fn read() -> Option<&'static Settings> {
    let switch =
        |name| variable(name).is_some_and(|value| !matches!(value, b"" | b"0" | b"false" | b"no" | b"off"));
    let lineage = Lineage::find();
    // One rank says where the traces are, for all.
    let quiet = switch("GPULEAK_QUIET") || lineage.rank().is_some_and(|rank| rank.number != 0);
    let settings = SPARSE.put(Settings {
        out: Text::new(),
        run_entry: Text::new(),
        lineage,
        quiet,
        report: switch("GPULEAK_REPORT"),
        arguments: false,
        nvml: !switch("GPULEAK_NO_NVML"),
        holders: switch(gpuleak_format::HOLDERS_VARIABLE),
        check_unwinder: switch("GPULEAK_CHECK_UNWINDER"),
        mode: Mode::Full,
        depth: DEFAULT_DEPTH,
        stderr: file::stderr_identity(),
    })?;
    settings.lineage.write(&mut settings.run_entry);

    let folder = variable(OUT_VARIABLE).filter(|folder| !folder.is_empty()).unwrap_or(b"gpuleak-out");
    settings.out.format(format_args!("{OUT_VARIABLE}="));
    if !folder.starts_with(b"/") {
        settings.out.push(file::working_folder(SPARSE.slice(4096)?).unwrap_or(b".")).push(b"/");
    }
    settings.out.push(folder);

    match Disclosure::parse(variable(Disclosure::VARIABLE).unwrap_or_default()) {
        Some(disclosure) => settings.arguments = disclosure != Disclosure::Hidden,
        None => settings.say(format_args!("{} must be 0, 1 or record; using 0", Disclosure::VARIABLE)),
    }
    match variable("GPULEAK_MODE").unwrap_or_default() {
        b"" | b"full" => {}
        b"sampled" => settings.mode = Mode::Sampled,
        b"gpu" => settings.mode = Mode::Gpu,
        _ => settings.say(format_args!("GPULEAK_MODE must be full, sampled or gpu; using full")),
    }
    if let Some(given) = variable("GPULEAK_DEPTH").filter(|given| !given.is_empty()) {
        match number(given, 10).map(|depth| depth as usize) {
            Some(depth @ 1..=MAX_DEPTH) => settings.depth = depth,
            _ => settings.say(format_args!(
                "GPULEAK_DEPTH must be from 1 to {MAX_DEPTH}, without separators; using {DEFAULT_DEPTH}"
            )),
        }
    }
    Some(settings)
}

impl Settings {
    pub fn folder(&self) -> &[u8] {
        value_in(self.out.bytes(), OUT_VARIABLE).unwrap_or_default()
    }

    pub fn folder_path(&self) -> &CStr {
        let path = self.out.c_str().to_bytes_with_nul().get(OUT_VARIABLE.len() + 1..).unwrap_or_default();
        CStr::from_bytes_with_nul(path).unwrap_or_default()
    }

    pub fn stderr_is_intact(&self) -> bool {
        self.stderr.is_some() && self.stderr == file::stderr_identity()
    }

    /// Prints one line to stderr.
    #[inline(never)]
    pub fn say(&self, message: core::fmt::Arguments) {
        if self.stderr_is_intact() {
            file::write_stderr(Text::<1024>::of(format_args!("gpuleak: {message}\n")).bytes());
        }
    }

    /// Puts the folder and the run into the environment, for child processes.
    pub fn pass_on(&'static self) {
        let ours = [self.out.c_str(), self.run_entry.c_str()];
        environment::put(&ours);
    }
}
