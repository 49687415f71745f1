//! Green contexts. Each is a view of its card's primary context: it retains that one, which owns
//! whatever is made under it.

use super::contexts::{self, Context, Life};
use super::driver;
use crate::store::arena::Slot;
use crate::store::map::{Key, Map};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

/// Known by its `CUgreenCtx`, and by the `CUcontext` that stands for it.
#[derive(Default)]
pub struct Green {
    life: Life,
    primary: AtomicU32,
    as_context: AtomicUsize,
}

static KNOWN: Slot<Map<Green>> = Slot::new();

/// Alive or not: a destroyed one stays current to its threads.
pub fn find(handle: usize) -> Option<&'static Green> {
    KNOWN.get()?.get(Key::of([handle as u64]))
}

/// Call this before the program is given `handle`.
pub fn started(handle: usize, primary: &Context) -> Option<()> {
    let as_context = driver::context_of_green(handle).unwrap_or(handle);
    for name in [handle, as_context] {
        let green = KNOWN
            .get_or_set(|| Map::new(4))?
            .get_or_add(Key::of([name as u64]), || Some(Green::default()))?;
        green.primary.store(primary.number, SeqCst);
        green.as_context.store(as_context, SeqCst);
        green.life.start();
    }
    Some(())
}

impl Green {
    /// `None` once it is destroyed.
    pub fn primary(&self) -> Option<&'static Context> {
        contexts::numbered(self.primary.load(SeqCst)).filter(|_| self.life.goes_on())
    }

    pub fn end(&self, sequence: u64) {
        for green in find(self.as_context.load(SeqCst)).into_iter().chain([self]) {
            green.life.end(sequence);
        }
    }
}
