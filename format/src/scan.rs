//! What a check for pointers found.

use crate::codes::{codes, plain};

plain! {
    /// Some of the findings of a scan. They count only once its [`Scan`] record has followed.
    pub struct Findings {
        pub scan: u64,
    }

    /// The blocks of one site that were found in one state.
    pub struct Finding {
        pub site: u32,
        /// A [`Reach`].
        pub reach: u16,
        /// A [`Holder`]: what points to one of these blocks.
        pub holder_kind: u16,
        pub holder: u64,
        pub bytes: u64,
        pub objects: u64,
    }

    /// Ends a scan. Its findings cover every outstanding block, and replace the tallies.
    pub struct Scan {
        pub id: u64,
        pub time: u64,
        /// How many findings came before.
        pub findings: u64,
        /// A [`ScanKind`].
        pub kind: u32,
        pub threads: u32,
        /// Threads that could not be stopped, so that their registers were not seen.
        pub threads_partly_seen: u64,
    }
}

codes! {
    ScanKind: u32 {
        /// After the last destructor.
        Exit = 1,
        /// As `SIGTERM` ended the process.
        Signal = 5,
        /// Before a call of `exec`. It counts only with [`Header::REPLACED`](crate::Header::REPLACED).
        Exec = 6,
        /// In a process that was still running when the run's main program had ended.
        Outliving = 7,
        /// Asked for in a running process.
        Requested = 2,
        /// Before a CUDA context was destroyed. It lists only what the context held that was lost
        /// by then. Those objects leave the tallies and are in no later scan, so they add to them.
        Teardown = 3,
        /// As Python began its finalization.
        EndOfWork = 4,
    }
}

codes! {
    Reach: u16 {
        /// A chain of pointers leads to it from the program's roots.
        Reachable = 1,
        Lost = 2,
        /// Only lost blocks point to it.
        Indirect = 3,
        /// Not looked for: the driver's own, a pool's own, or an unsearchable handle.
        Exempt = 4,
    }
}

codes! {
    /// How [`Finding::holder`] reads. Following `Block`s from finding to finding ends at a root or
    /// at a lost block.
    Holder: u16 {
        None = 0,
        /// A variable, whose address is given as a native [`Frame`](crate::Frame), not plus 1.
        Global = 1,
        /// The stack, registers or thread-local storage of the thread with this id.
        Thread = 2,
        /// A block or mapping of the site with this id.
        Block = 3,
        /// A mapping that was not traced, or a block from before a `fork`.
        Untraced = 4,
    }
}
