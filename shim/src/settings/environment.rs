//! The process's environment, read and changed without libc's functions.

use crate::sys::memory;
use crate::sys::text::c_bytes;
use core::ffi::{CStr, c_char};

unsafe extern "C" {
    static mut environ: *const *const c_char;
    /// Where the kernel left `argc`, the arguments and the environment.
    static __libc_stack_end: *const usize;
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

pub fn value_in<'a>(entry: &'a [u8], name: &str) -> Option<&'a [u8]> {
    entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

pub fn variable(name: &str) -> Option<&'static [u8]> {
    entries().find_map(|entry| value_in(entry, name))
}

fn name_in(entry: &[u8]) -> Option<&[u8]> {
    entry.split(|&byte| byte == b'=').next()
}

/// Sets these entries, unless they are there already. `setenv` would allocate, and shells replace it.
pub fn put(ours: &[&'static CStr]) -> Option<()> {
    if ours.iter().all(|wanted| entries().any(|entry| entry == wanted.to_bytes())) {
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
