//! The environment's say, read once, and what is passed on to child processes.

mod launchers;
mod lineage;

pub use lineage::Identity;

use crate::store::arena::{SPARSE, Slot};
use crate::sys::text::{Text, c_bytes, number};
use crate::sys::{file, memory};
use core::ffi::{CStr, c_char};
use gpuleak_format::{Disclosure, RUN_VARIABLE};
use lineage::Lineage;

const OUT_VARIABLE: &str = "GPULEAK_OUT";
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
    pub check_unwinder: bool,
    pub depth: usize,
    pub mode: Mode,
    /// Which file stderr was at the start. The program may close it, and reuse the number.
    stderr: Option<(u64, u64)>,
}

static SETTINGS: Slot<Settings> = Slot::new();

unsafe extern "C" {
    static mut environ: *const *const c_char;
    /// Where the kernel left `argc`, the arguments and the environment.
    static __libc_stack_end: *const usize;
}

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

/// On the first thread's stack, above all of its frames.
pub fn arguments_address() -> usize {
    // SAFETY: the word was set before the program started.
    unsafe { __libc_stack_end as usize }
}

/// The words from `list` on, up to a zero among those at multiples of `step`.
///
/// # Safety
/// There is such a zero.
unsafe fn words(list: *const usize, step: usize) -> &'static [usize] {
    // SAFETY: the caller vouches for the end.
    unsafe {
        core::slice::from_raw_parts(
            list,
            (0..).step_by(step).take_while(|&index| *list.add(index) != 0).count() * step,
        )
    }
}

/// The environment that the kernel left behind the arguments. The auxiliary vector follows it.
fn first_environment() -> *const usize {
    // SAFETY: the number of arguments comes first, then they, and then a null pointer.
    unsafe { __libc_stack_end.add(*__libc_stack_end + 2) }
}

pub fn entries() -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: both are lists of C strings that end in a null pointer. libc's constructor sets `environ`.
    unsafe {
        words(if environ.is_null() { first_environment() } else { environ.cast() }, 1)
            .iter()
            .map(|&entry| c_bytes(entry))
    }
}

fn value_in<'a>(entry: &'a [u8], name: &str) -> Option<&'a [u8]> {
    entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

pub fn variable(name: &str) -> Option<&'static [u8]> {
    entries().find_map(|entry| value_in(entry, name))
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

    /// Puts the folder and the run into the environment, unless they are there as they should be.
    /// `setenv` would allocate, and shells replace it.
    pub fn pass_on(&'static self) {
        let ours = [self.out.c_str(), self.run_entry.c_str()];
        if ours.iter().all(|wanted| entries().any(|entry| entry == wanted.to_bytes())) {
            return;
        }
        // Not in an arena: `putenv` will keep pointers here, which the scan has to see.
        let others = || {
            entries()
                .filter(|entry| value_in(entry, OUT_VARIABLE).or(value_in(entry, RUN_VARIABLE)).is_none())
        };
        // Some programs look for the auxiliary vector behind `main`'s environment, so it comes along.
        // SAFETY: the kernel's lists end as `words` needs. An `unsetenv` leaves more null pointers between them.
        let auxiliary = unsafe {
            let end = first_environment().add(words(first_environment(), 1).len());
            words((0..).map(|skipped| end.add(skipped)).find(|&word| *word != 0).unwrap_or(end), 2)
        };
        let all = || {
            others()
                .map(|entry| entry.as_ptr() as usize)
                .chain(ours.map(|entry| entry.as_ptr() as usize))
                .chain([0])
                .chain(auxiliary.iter().copied())
        };
        let count = all().count();
        let Ok(list) = memory::map((count + 2) * size_of::<usize>()) else { return };
        // SAFETY: the list has room for them and two zeros, and all of it lives for good.
        unsafe {
            all()
                .take(count)
                .enumerate()
                .for_each(|(index, word)| (list as *mut usize).add(index).write(word));
            environ = list as _;
        }
    }
}
