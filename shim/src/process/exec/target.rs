//! What a call of the `exec` family is given.

use crate::arch::Call;
use crate::settings;
use crate::sys::text::{Text, c_bytes};
use crate::sys::{Errno, file, memory};

#[derive(Clone, Copy)]
pub struct Form {
    target: Target,
    /// How many arguments it has, or with a `list`, how many follow the null pointer that ends that.
    fixed: usize,
    list: bool,
    /// How many come before the first.
    skipped: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Path,
    /// A path, or a name to look for in `PATH`.
    Name,
    Descriptor,
    /// A folder's descriptor, and a path from there.
    Relative,
}

impl Form {
    pub const fn of(function: &str) -> Form {
        let (target, fixed, list) = match function.as_bytes() {
            b"execve" => (Target::Path, 3, false),
            b"execv" => (Target::Path, 2, false),
            b"execvp" => (Target::Name, 2, false),
            b"execvpe" => (Target::Name, 3, false),
            b"execl" => (Target::Path, 0, true),
            b"execle" => (Target::Path, 1, true),
            b"execlp" => (Target::Name, 0, true),
            b"fexecve" => (Target::Descriptor, 3, false),
            _ => (Target::Relative, 5, false),
        };
        Form { target, fixed, list, skipped: 0 }
    }

    /// The same through `syscall`.
    pub const fn after_number(self) -> Form {
        Form { skipped: 1, ..self }
    }

    pub fn arguments(self, call: &Call) -> usize {
        let listed = || 3 + (2..).take_while(|&index| call.arg(index) != 0).count();
        self.skipped + self.fixed + if self.list { listed() } else { 0 }
    }

    /// `false` where it is plain that there is no such program, as in most steps of a search.
    #[inline(never)]
    pub fn may_succeed(self, call: &Call) -> bool {
        let path = call.arg(self.skipped + usize::from(self.target == Target::Relative));
        if self.target == Target::Descriptor || !memory::readable(path) {
            return self.target == Target::Descriptor;
        }
        // SAFETY: the function takes a C string there.
        let path = unsafe { c_bytes(path) };
        match self.target {
            Target::Name if !path.contains(&b'/') => {
                let folders = settings::variable("PATH").unwrap_or(b"/bin:/usr/bin");
                folders.split(|&byte| byte == b':').any(|folder| may_be_program(folder, path))
            }
            Target::Relative
                if call.arg(self.skipped) as i32 != libc::AT_FDCWD && !path.starts_with(b"/") =>
            {
                true
            }
            _ => may_be_program(b"", path),
        }
    }
}

fn may_be_program(folder: &[u8], name: &[u8]) -> bool {
    let mut path = Text::<4097>::new();
    path.push(folder).push(if folder.is_empty() { b"" } else { b"/" }).push(name);
    match file::status(path.c_str()) {
        Ok(status) => file::is_regular(&status) && status.st_mode & 0o111 != 0,
        Err(Errno(error)) => {
            !matches!(error, libc::ENOENT | libc::ENOTDIR | libc::EACCES | libc::ELOOP | libc::ENAMETOOLONG)
        }
    }
}
