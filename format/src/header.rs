//! The start of a trace: which process it describes, and how far that got.

use crate::Rank;
use crate::codes::{codes, plain};

pub const MAGIC: [u8; 8] = *b"GPULEAK\0";
pub const VERSION: u32 = 2;
/// The offset of the first record.
pub const HEADER_BYTES: usize = 512;

/// The environment variable that ties processes into a run: `<run, in hex>:<main program's pid>`.
/// A process that doesn't find it starts a run of its own, and sets it for its children. The shim
/// adds fields of its own, which tell that program from others with its pid, and hand a rank on.
pub const RUN_VARIABLE: &str = "GPULEAK_RUN";

plain! {
    pub struct Header {
        pub magic: [u8; 8],
        pub version: u32,
        /// `Header::MAIN` and its siblings.
        pub flags: u32,
        /// No record reaches past this offset, and a shorter file has been cut.
        pub end: u64,
        /// A [`State`].
        pub state: u32,
        /// The exit status or the signal's number, as `state` says.
        pub status: i32,
        /// A [`Stop`], or 0 while nothing was dropped.
        pub stop: u32,
        /// The `errno` behind `stop`, or 0.
        pub stop_errno: i32,
        /// Shared by the processes of one run. See [`RUN_VARIABLE`].
        pub run: u64,
        pub pid: u32,
        pub parent_pid: u32,
        /// Field 22 of `/proc/PID/stat`, or 0. It tells a reused pid apart, and `exec` keeps it.
        pub start_ticks: u64,
        /// The inode of `/proc/self/ns/pid`, or 0.
        pub pid_namespace: u64,
        /// When this image's trace began, in nanoseconds since 1970.
        pub started: u64,
        /// The time of the latest checkpoint.
        pub checkpoint_time: u64,
        pub checkpoints: u64,
        /// When the program had run its last destructor, or 0.
        pub exit_time: u64,
        /// Padded with NULs.
        pub host: [u8; 64],
        pub request: Request,
        /// Stands for one start of one kernel, or is 0. Machines can share a name, and namespaces' numbers.
        pub boot: u64,
        pub rank: Rank,
        /// That of the latest checkpoint, or zeros in a trace that has no clock of work.
        pub tick: Tick,
        /// The time of the checkpoint at which Python or CUDA began to shut down, or 0.
        pub end_of_work: u64,
        /// A [`Processor`](crate::Processor).
        pub processor: u64,
        /// The count of allocations at the latest checkpoint.
        pub calls: u64,
    }

    /// How much work the process had done by a checkpoint. It is even between one tick and the next.
    #[derive(Default)]
    pub struct Tick {
        pub time: u64,
        /// Nanoseconds of processor time, plus [`Tick::CALL`] for each allocation.
        pub work: u64,
    }

    /// A mailbox in the header, through which the analyzer asks a running process for a mark.
    /// The asker fills `scan` and `label`, then raises `asked`. The shim raises `answered` to it.
    pub struct Request {
        pub asked: u32,
        pub answered: u32,
        /// 1 to check pointers too, or [`Request::ONLY_SCAN`].
        pub scan: u64,
        /// Padded with NULs.
        pub label: [u8; 128],
    }
}

impl Request {
    /// A check without a mark, which would end warm-up.
    pub const ONLY_SCAN: u64 = 2;
}

impl Header {
    /// An image of the run's first process.
    pub const MAIN: u32 = 1;
    /// Began at a `fork`. What it inherited is not in this trace.
    pub const FORKED: u32 = 2;
    /// The program has a `malloc` of its own in front of the shim's, so its heap was not seen.
    pub const HEAP_UNSEEN: u32 = 4;
    /// An image of its rank's first process.
    pub const RANK_MAIN: u32 = 8;
    /// It handled `SIGTERM`, and then sent itself that signal in order to end.
    pub const SHUT_DOWN: u32 = 16;
    /// It called `exec` right after its latest [`ScanKind::Exec`](crate::ScanKind) scan, and the call has not returned.
    pub const REPLACED: u32 = 32;
    /// It was refused host memory after recording had stopped, so no [`Failure`](crate::Failure) says so.
    pub const REFUSED_AFTER_STOP: u32 = 256;
}

impl Tick {
    pub const CALL: u64 = 2000;
}

const _: () = assert!(size_of::<Header>() <= HEADER_BYTES);

codes! {
    /// The last thing known of the image.
    State: u32 {
        /// Running, or dead without a word.
        Recording = 0,
        /// It called `exec`, and has not been seen to go on.
        Exec = 1,
        /// It exited. Without a [`ScanKind::Exit`](crate::ScanKind) scan, the check didn't finish.
        Exit = 2,
        /// A signal ended it. The shim can write this for `SIGTERM`, and the launcher for any.
        Signal = 3,
    }
}

codes! {
    /// Why recording stopped before the program did. The totals are those of that moment.
    Stop: u32 {
        /// The file could not grow.
        File = 1,
        /// The shim could not get memory for its tables.
        Memory = 2,
        /// The ids of sites or stacks ran out.
        Ids = 3,
        /// The program's seccomp filter forbids a system call that the shim needs.
        Sandbox = 4,
    }
}

/// The signal that stops a thread for a scan, and that makes an idle process look at its
/// [`Request`]. glibc keeps it for `setuid`, and doesn't let programs block, ignore or wait for it.
pub const SIGNAL: i32 = 33;

/// The value of a [`SIGNAL`] from the analyzer: the system call that the thread was seen waiting
/// in, plus 1, in the low 10 bits, and above that some bits of its stack pointer there. The next two words of
/// the `siginfo_t` are the call's first argument, and the sum of its five others.
#[derive(Clone, Copy)]
pub struct Nudge(pub u32);

impl Nudge {
    pub const BLIND: Nudge = Nudge(0);

    pub const fn interrupting(call: usize, stack: usize) -> Nudge {
        if call < 1023 { Nudge((stack >> 3 << 10 | (call + 1)) as u32) } else { Nudge::BLIND }
    }

    /// The call, if the thread is still where it was seen.
    pub const fn call(self, stack: usize) -> Option<usize> {
        if self.0 >> 10 == (stack >> 3 << 10) as u32 >> 10 {
            (self.0 as usize & 1023).checked_sub(1)
        } else {
            None
        }
    }
}
