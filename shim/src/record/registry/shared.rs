//! Lets many threads change the registry without waiting for each other.
//!
//! The registry is behind a lock. A thread that finds it locked puts its change in the pending queue
//! and goes on. Whoever holds the lock applies the pending changes, in order, before unlocking.

use super::{Change, Object, Registry, Space};
use crate::record::{Recorder, Shares};
use crate::store::arena::{DENSE, SPARSE};
use crate::store::side_stack::with_room;
use crate::sys::task;
use crate::sys::try_lock::{Guard, TryLock};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};

pub struct SharedRegistry {
    lock: TryLock<Registry>,
    pending: ChangeStack,
    spare: ChangeStack,
}

struct PendingChange {
    change: Change,
    below: Option<&'static mut PendingChange>,
}

/// A lock-free stack of pending changes. They come off all at once, which rules out the ABA problem.
struct ChangeStack(AtomicPtr<PendingChange>);

impl ChangeStack {
    /// Puts on `node` with all that are below it.
    fn put(&self, node: &'static mut PendingChange) {
        let top = core::ptr::from_mut(node);
        // SAFETY: the nodes are ours until the exchange publishes them, and `below` has the
        // layout of a pointer that may be null.
        unsafe {
            let mut bottom = &raw mut (*top).below;
            while let Some(next) = &mut *bottom {
                bottom = &raw mut next.below;
            }
            let _ = self.0.fetch_update(SeqCst, SeqCst, |old| {
                bottom.cast::<*mut PendingChange>().write(old);
                Some(top)
            });
        }
    }

    fn is_empty(&self) -> bool {
        self.0.load(SeqCst).is_null()
    }

    /// Newest first.
    fn take(&self) -> Option<&'static mut PendingChange> {
        // SAFETY: the swap makes every change of the stack ours alone.
        if self.is_empty() { None } else { unsafe { self.0.swap(null_mut(), SeqCst).as_mut() } }
    }
}

impl SharedRegistry {
    /// The parent's registry, unless the fork caught another thread in the middle of a change. Then
    /// the child knows no inherited object, and its scan takes their memory for roots.
    pub fn inherit(parent: Option<&'static SharedRegistry>) -> Option<&'static SharedRegistry> {
        let empty = || SharedRegistry {
            lock: TryLock::new(Registry::new()),
            pending: ChangeStack(AtomicPtr::default()),
            spare: ChangeStack(AtomicPtr::default()),
        };
        // The child's peaks are its own.
        let take_over =
            |shared: &&SharedRegistry| shared.lock.try_lock().map(|mut all| all.ledger = None).is_some();
        parent.filter(take_over).or_else(|| Some(SPARSE.put(empty())?))
    }

    /// An object is counted at once and released only from the pending queue, so meanwhile the totals are
    /// too high.
    pub fn is_behind(&self) -> bool {
        !self.pending.is_empty()
    }

    fn submit(&self, change: Change, shares: &mut Shares) -> Option<()> {
        match self.lock.try_lock() {
            Some(mut registry) => {
                self.apply_pending(&mut registry, shares)?;
                registry.apply(change, shares)?;
            }
            None => self.pending.put(self.node(change)?),
        }
        self.finish(shares)
    }

    /// A change may have arrived just as the registry was unlocked. One thread stores to the lock and loads
    /// the queue, and the other does the reverse, so both have to be `SeqCst`.
    fn finish(&self, shares: &mut Shares) -> Option<()> {
        while !self.pending.is_empty()
            && let Some(mut registry) = self.lock.try_lock()
        {
            self.apply_pending(&mut registry, shares)?;
        }
        Some(())
    }

    fn node(&self, change: Change) -> Option<&'static mut PendingChange> {
        let Some(node) = self.spare.take() else { return DENSE.put(PendingChange { change, below: None }) };
        if let Some(rest) = node.below.take() {
            // Nearly always the stack is still empty, and the rest goes back without being walked.
            let rest = core::ptr::from_mut(rest);
            if self.spare.0.compare_exchange(null_mut(), rest, SeqCst, SeqCst).is_err() {
                // SAFETY: it was not published, so it is still ours.
                self.spare.put(unsafe { &mut *rest });
            }
        }
        node.change = change;
        Some(node)
    }

    fn apply_pending(&self, registry: &mut Registry, shares: &mut Shares) -> Option<()> {
        let (mut newest_first, mut oldest_first) = (self.pending.take(), None);
        while let Some(node) = newest_first {
            newest_first = core::mem::replace(&mut node.below, oldest_first);
            oldest_first = Some(node);
        }
        while let Some(node) = oldest_first {
            oldest_first = node.below.take();
            registry.apply(node.change, shares)?;
            self.spare.put(node);
        }
        Some(())
    }
}

impl Recorder {
    pub fn change(&mut self, change: Change) {
        self.keep_time();
        with_room(|| self.image.trace.or_stop(self.image.registry.submit(change, &mut self.shares)));
    }

    /// Counts the object at once, so that it is in the file when the hook returns.
    pub fn add(&mut self, space: Space, object: Object) {
        self.keep_time_for(object.bytes as usize);
        self.shares.add_to_tally(object.stamp, object.bytes as i64, 1);
        self.change(Change::Add(space, object));
    }

    /// Reads the registry, unless another thread has it.
    pub fn peek_at_registry<T>(&mut self, read: impl FnOnce(&Registry) -> T) -> Option<T> {
        self.use_registry(self.image.registry.lock.try_lock()?, |locked| Some(read(locked.up_to_date()?)))
    }

    /// Takes the registry for a scan. This does wait, but not for ever: the thread that has it may be
    /// this one, in a signal handler.
    pub fn with_registry<T>(&mut self, action: impl FnOnce(&mut Locked) -> Option<T>) -> Option<T> {
        const PATIENCE: u64 = 2_000_000_000;
        let shared = self.image.registry;
        // Another thread's scan stops this one too, so that takes just one of the rounds.
        self.use_registry((0..2).find_map(|_| task::retry_for(PATIENCE, || shared.lock.try_lock()))?, action)
    }

    fn use_registry<T>(
        &mut self,
        registry: Guard<'static, Registry>,
        action: impl FnOnce(&mut Locked) -> Option<T>,
    ) -> Option<T> {
        let result = action(&mut Locked { registry, shares: &mut self.shares });
        self.image.trace.or_stop(self.image.registry.finish(&mut self.shares));
        result
    }
}

/// The registry, while changes to it wait in the pending queue.
pub struct Locked<'a> {
    registry: Guard<'static, Registry>,
    shares: &'a mut Shares,
}

impl Locked<'_> {
    pub fn up_to_date(&mut self) -> Option<&mut Registry> {
        let image = self.shares.image;
        image.trace.or_stop(image.registry.apply_pending(&mut self.registry, self.shares))?;
        Some(&mut self.registry)
    }
}
