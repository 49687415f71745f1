//! The kernel, through raw system calls: they keep `errno`, can't be cancelled or interposed, and
//! never allocate.

pub mod bpf;
pub mod descriptor;
pub mod file;
pub mod memory;
pub mod per_image;
pub mod procfs;
pub mod sandbox;
pub mod signal;
pub mod sigterm;
pub mod slow_path;
pub mod task;
pub mod text;
pub mod ticks;
pub mod try_lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

/// `strerror` may allocate, and takes the locale's lock.
impl core::fmt::Display for Errno {
    fn fmt(&self, out: &mut core::fmt::Formatter) -> core::fmt::Result {
        out.write_str(match self.0 {
            libc::EACCES | libc::EPERM => "permission denied",
            libc::EDQUOT => "disk quota exceeded",
            libc::EFBIG => "file size limit reached",
            libc::ELOOP => "the path has another user's link in a shared folder, or a loop",
            libc::EMFILE | libc::ENFILE => "too many open files",
            libc::ENAMETOOLONG => "file name too long",
            libc::ENODEV => "the file system can't map files",
            libc::ENOENT => "no such file or folder",
            libc::ENOMEM => "out of memory or address space",
            libc::ENOSPC => "no space left on device",
            libc::ENOSYS => "a system call is not available",
            libc::ENOTDIR => "not a folder",
            libc::EOVERFLOW => "limit reached",
            libc::EROFS => "read-only file system",
            libc::ESTALE => "the file was replaced",
            other => return write!(out, "errno {other}"),
        })
    }
}

/// # Safety
/// The arguments are right for the call.
unsafe fn call<const N: usize>(number: i64, given: [usize; N]) -> Result<usize, Errno> {
    // SAFETY: the caller vouches for the arguments.
    retrying(number, given, |args| unsafe { sandbox::Span::begin().syscall(number, args) })
}

#[inline(always)]
fn retrying<const N: usize>(
    number: i64,
    given: [usize; N],
    attempt: impl Fn(&[usize; 6]) -> isize,
) -> Result<usize, Errno> {
    let args = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    loop {
        match attempt(&args) {
            result if result == -(libc::EINTR as isize) && number != libc::SYS_close => {}
            result @ -4095..0 => return Err(Errno(-result as i32)),
            result => return Ok(result as usize),
        }
    }
}

pub fn errno() -> i32 {
    // SAFETY: glibc gives each thread an `errno` for life.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(value: i32) {
    // SAFETY: glibc gives each thread an `errno` for life.
    unsafe { *libc::__errno_location() = value }
}

/// Runs library code on the shim's behalf without the program seeing its `errno`.
pub fn keeping_errno<T>(action: impl FnOnce() -> T) -> T {
    let before = errno();
    let result = action();
    set_errno(before);
    result
}
