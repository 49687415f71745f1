//! Memory for the arguments of a call that may never return, as `exec` doesn't.
//!
//! The stack may be tiny, and a mapping that a `vfork` child made would stay behind in its parent. So
//! the buffers are pooled, and one that such a child never released is reused by the thread that waited
//! for it.

use super::arena::{SPARSE, Zeroed};
use super::list::List;
use crate::arch::thread_address;
use crate::sys::task;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

const FIRST_BYTES: usize = 48 << 10;

struct Area {
    /// The storage of the thread that has it, or 0.
    thread: AtomicUsize,
    /// The process that has it, or 0 once it is left.
    pid: AtomicU32,
    start: AtomicUsize,
    length: AtomicUsize,
}

static AREAS: List<Area> = List::new();

/// It takes no memory until some is asked for.
#[derive(Default)]
pub struct ExecBuffer {
    area: Option<&'static Area>,
    used: usize,
}

fn claim() -> Option<&'static Area> {
    let (thread, pid) = (thread_address(), task::pid());
    let is_left =
        |area: &&Area| area.thread.load(SeqCst) == thread && (pid == 0 || area.pid.load(SeqCst) != pid);
    let take_free = |area: &&Area| area.thread.compare_exchange(0, thread, SeqCst, SeqCst).is_ok();
    let area = AREAS.iter().find(is_left).or_else(|| AREAS.iter().find(take_free)).or_else(|| {
        AREAS.push(Area { thread: thread.into(), pid: 0.into(), start: 0.into(), length: 0.into() })
    })?;
    area.pid.store(pid, SeqCst);
    Some(area)
}

impl ExecBuffer {
    /// `count` zeroed items. Their address stays valid until the buffer is dropped.
    pub fn take<T: Zeroed>(&mut self, count: usize) -> Option<&mut [T]> {
        const { assert!(align_of::<T>() <= 8) };
        self.area = self.area.or_else(claim);
        let (area, bytes) = (self.area?, size_of::<T>().checked_mul(count)?.checked_next_multiple_of(8)?);
        let end = self.used.checked_add(bytes)?;
        if end > area.length.load(SeqCst) {
            // What was taken before stays where it is, since arenas free nothing.
            let length = end.checked_next_power_of_two()?.max(FIRST_BYTES);
            area.start.store(SPARSE.take(length, 8)?.addr().get(), SeqCst);
            area.length.store(length, SeqCst);
        }
        let place = (area.start.load(SeqCst) + core::mem::replace(&mut self.used, end)) as *mut T;
        // SAFETY: the place is aligned, fits them and is this buffer's alone, and zeros are valid.
        Some(unsafe {
            place.write_bytes(0, count);
            core::slice::from_raw_parts_mut(place, count)
        })
    }

    /// The address of a copy of `items`, with a zero behind them.
    pub fn list<T: Zeroed>(&mut self, items: impl Iterator<Item = T> + Clone) -> Option<usize> {
        let count = items.clone().count();
        let list = self.take(count + 1)?;
        list.iter_mut().zip(items.take(count)).for_each(|(place, item)| *place = item);
        Some(list.as_ptr() as usize)
    }

    /// For a function that is jumped to: the memory stays as it is until this thread's next buffer.
    pub fn leave(mut self) {
        self.area.take().inspect(|area| area.pid.store(0, SeqCst));
    }
}

impl Drop for ExecBuffer {
    fn drop(&mut self) {
        if let Some(area) = self.area {
            area.thread.store(0, SeqCst);
        }
    }
}
