//! A seccomp filter outlives `exec`, and the kernel doesn't hand it back. So the filters travel in
//! the environment, each as its instructions in hexadecimal and a comma.

use super::environment::{self, variable};
use crate::store::arena::{SPARSE, Zeroed};
use crate::sys::sandbox::{self, FORBID_ALL, Scope};
use crate::sys::text::{Text, number};

pub const VARIABLE: &str = "GPULEAK_SECCOMP";
const DIGITS: usize = 16;
/// `exec` fails with a variable of 128 KiB, and a program may have little room to spare.
const MOST_BYTES: usize = 32 << 10;

pub type Entry = Text<MOST_BYTES>;

// SAFETY: zeros are the empty text.
unsafe impl<const N: usize> Zeroed for Text<N> {}

pub fn adopt() {
    for text in variable(VARIABLE).unwrap_or_default().split(|&byte| byte == b',') {
        if !text.is_empty() {
            let code = text.chunks(DIGITS).map(|digits| number(digits, 16).unwrap_or(0));
            sandbox::add(SPARSE.collect(text.len() / DIGITS, code), Scope::Inherited, &SPARSE);
        }
    }
}

/// Puts them into the process's own environment, for the children that no hook sees start.
pub fn pass_on() -> Option<()> {
    [libc::SYS_execve, libc::SYS_execveat].into_iter().find(|&exec| sandbox::allows(exec, &[8; 6]))?;

    let entry = SPARSE.zeroed()?;
    write(entry);
    environment::put(&[entry.c_str()])
}

pub fn write(entry: &mut Entry) {
    let bytes: usize = sandbox::filters().map(|code| DIGITS * code.len() + 1).sum();
    entry.truncate(0).format(format_args!("{VARIABLE}="));
    let fits = entry.bytes().len() + bytes < MOST_BYTES;
    for code in sandbox::filters().filter(|_| fits).chain((!fits).then_some(FORBID_ALL)) {
        code.iter().for_each(|word| _ = entry.format(format_args!("{word:016x}")));
        entry.push(b",");
    }
}
