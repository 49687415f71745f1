//! The process's environment, read and changed without libc's functions.

use crate::sys::memory;
use crate::sys::text::c_bytes;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

unsafe extern "C" {
    static mut environ: *const *const c_char;
    /// Empty until libc's constructor has run.
    static program_invocation_name: *const c_char;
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
    let start = crate::sys::task::arguments_address() as *const usize;
    // SAFETY: the number of arguments comes first, then they, and then a null pointer.
    unsafe { start.add(*start + 2) }
}

/// The shim's constructor has run, and so has libc's.
static CONSTRUCTED: AtomicBool = AtomicBool::new(false);

pub fn note_constructor() {
    CONSTRUCTED.store(true, Relaxed);
}

/// `environ` is null before libc's constructor sets it, and again after `clearenv`.
pub fn current() -> usize {
    // SAFETY: these are libc's own variables, and the name is a C string or null.
    unsafe {
        let started = || CONSTRUCTED.load(Relaxed) || !c_bytes(program_invocation_name as usize).is_empty();
        if environ.is_null() && !started() { first_environment() as usize } else { environ as usize }
    }
}

/// # Safety
/// `list` is 0, or C strings and then a null pointer, which all live for as long as they are used.
pub unsafe fn entries_of(list: usize) -> impl Iterator<Item = &'static [u8]> + Clone {
    // SAFETY: the caller vouches for the list.
    unsafe { if list == 0 { &[] } else { words(list as _, 1) }.iter().map(|&entry| c_bytes(entry)) }
}

pub fn entries() -> impl Iterator<Item = &'static [u8]> + Clone {
    // SAFETY: libc and the kernel keep such lists.
    unsafe { entries_of(current()) }
}

/// Where the shim's settings are. Another library's constructor may have cleared the environment.
pub fn given() -> impl Iterator<Item = &'static [u8]> + Clone {
    // SAFETY: libc and the kernel keep such lists.
    unsafe { entries_of(Some(current()).filter(|&list| list != 0).unwrap_or(first_environment() as usize)) }
}

pub fn value_in<'a>(entry: &'a [u8], name: &str) -> Option<&'a [u8]> {
    entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

pub fn variable(name: &str) -> Option<&'static [u8]> {
    given().find_map(|entry| value_in(entry, name))
}

pub fn name_in(entry: &[u8]) -> Option<&[u8]> {
    entry.split(|&byte| byte == b'=').next()
}

/// Sets these entries, unless they are there already. `setenv` would allocate, and shells replace it.
pub fn put(ours: &[&'static CStr]) -> Option<()> {
    // A program that has cleared its environment finds it empty.
    if current() == 0 || ours.iter().all(|wanted| entries().any(|entry| entry == wanted.to_bytes())) {
        return Some(());
    }
    // Not in an arena: `putenv` will keep pointers here, which the scan has to see.
    let others =
        || entries().filter(|entry| ours.iter().all(|own| name_in(own.to_bytes()) != name_in(entry)));
    // Some programs look for the auxiliary vector behind `main`'s environment, so it comes along.
    // SAFETY: the kernel's lists end as `words` needs. An `unsetenv` leaves more null pointers between them.
    let auxiliary = unsafe {
        let end = first_environment().add(words(first_environment(), 1).len());
        words((0..).map(|skipped| end.add(skipped)).find(|&word| *word != 0).unwrap_or(end), 2)
    };
    let all = || {
        others()
            .map(|entry| entry.as_ptr() as usize)
            .chain(ours.iter().map(|entry| entry.as_ptr() as usize))
            .chain([0])
            .chain(auxiliary.iter().copied())
    };
    let count = all().count();
    let list = memory::map((count + 2) * size_of::<usize>()).ok()?;
    // SAFETY: the list has room for them and two zeros, and all of it lives for good.
    unsafe {
        all().take(count).enumerate().for_each(|(index, word)| (list as *mut usize).add(index).write(word));
        environ = list as _;
    }
    Some(())
}
