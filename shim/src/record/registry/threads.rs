//! Threads. One is outstanding until it is joined or detached. Its entry stays after that, since
//! glibc keeps the stack for reuse, and the scan has to know that it is dead.

use super::{Object, Registry, Space};
use crate::record::{Shares, Stamp};

impl Registry {
    /// A thread is created before it starts, and may detach itself before its creator gets here.
    /// `link` holds the sequence number of the latest release.
    pub(super) fn start_thread(&mut self, thread: Object, shares: &mut Shares) -> Option<()> {
        let released = self.get(Space::Thread, thread.key).map_or(0, |old| old.link as u64);
        self.add(Space::Thread, thread, shares)?;
        if released > thread.created { self.release_thread(thread.key, released, shares) } else { Some(()) }
    }

    pub(super) fn release_thread(&mut self, key: usize, sequence: u64, shares: &mut Shares) -> Option<()> {
        let mut thread = self
            .get(Space::Thread, key)
            .unwrap_or(Object { extent: 0, ..Object::new(key, 0, Stamp::UNCOUNTED) });
        if thread.created < sequence {
            shares.add(core::mem::replace(&mut thread.stamp, Stamp::UNCOUNTED), -(thread.bytes as i64), -1);
        }
        thread.link = thread.link.max(sequence as usize);
        self.space_mut(Space::Thread).set(key, thread)
    }
}
