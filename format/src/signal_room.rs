//! What the analyzer has to know before it sends a process the [`SIGNAL`](crate::SIGNAL).

use crate::codes::plain;
use crate::{HEADER_BYTES, Header};

plain! {
    /// It lies in the last of the header's bytes, and is updated in place. Zeros rule nothing out.
    pub struct SignalRoom {
        /// The bytes of stack that the signal takes.
        pub needed: u64,
        /// The pages of 4 KiB that span every coroutine's stack.
        pub coroutines_from: u64,
        pub coroutines_to: u64,
        /// 1 if one of those is so small that a thread which is running may have no room.
        pub cramped: u32,
        /// 1 if a seccomp filter forbids returning from a handler.
        pub forbidden: u32,
    }
}

impl SignalRoom {
    pub const OFFSET: usize = HEADER_BYTES - size_of::<SignalRoom>();

    /// `stack` is a thread's stack pointer, which is not known while it runs.
    pub fn admits(&self, stack: Option<u64>) -> bool {
        let coroutines = self.coroutines_from..self.coroutines_to;
        self.forbidden == 0 && stack.map_or(self.cramped == 0, |stack| !coroutines.contains(&(stack >> 12)))
    }
}

const _: () = assert!(size_of::<Header>() <= SignalRoom::OFFSET);
