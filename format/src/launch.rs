//! Programs that a process started, and that may have gone untraced.

use crate::codes::{codes, plain};

/// With the value 1, the shim puts itself into the environment of each program that a process starts.
pub const FOLLOW_VARIABLE: &str = "GPULEAK_FOLLOW";

plain! {
    /// It is written before the call that starts the program, and withdrawn if that fails. If the
    /// program is traced after all, its own trace says so. A forked child that has no trace fills in
    /// a blank one that its parent made.
    pub struct Launch {
        /// An [`Obstacle`], or 0 while the record is blank or withdrawn.
        pub obstacle: u32,
        /// 0 if it is not known.
        pub pid: u32,
        /// In nanoseconds since 1970.
        pub time: u64,
        /// The end of the file's path, with links resolved. Padded with NULs.
        pub path: [u8; 240],
    }
}

codes! {
    /// What stands in the way of tracing a program.
    Obstacle: u32 {
        Static = 1,
        /// It is setuid or setgid, has file capabilities, or was started with a changed effective id.
        Privileged = 2,
        /// It is for another processor or C library.
        Foreign = 3,
        /// Its environment lacks the shim, or doesn't name the run's folder.
        Environment = 4,
        /// It can't write to the folder.
        Folder = 5,
        /// It can't read the shim.
        Library = 6,
        /// It has a limit on address space, data or file size.
        Limit = 7,
        Sandbox = 8,
        /// Its file could not be examined.
        Unexamined = 9,
    }
}
