//! Lets many threads change the ledger without waiting for each other.
//!
//! A thread that finds the ledger in use leaves its change in a tray and goes on. Whoever has the
//! ledger works through the tray, in order, before letting go.

use super::{Change, Ledger, Object, Space};
use crate::record::{Recorder, Shares};
use crate::side_stack::with_room;
use crate::store::arena::{DENSE, SPARSE};
use crate::store::flag::{Flagged, Taken};
use crate::sys::task;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};

pub struct Desk {
    ledger: Flagged<Ledger>,
    tray: Pile,
    blanks: Pile,
}

struct Slip {
    change: Change,
    below: Option<&'static mut Slip>,
}

/// A stack of slips. They come off all at once, which rules out the ABA problem.
struct Pile(AtomicPtr<Slip>);

impl Pile {
    /// Puts on `slip` with all that are below it.
    fn put(&self, slip: &'static mut Slip) {
        let top = core::ptr::from_mut(slip);
        // SAFETY: the slips are ours until the exchange publishes them, and `below` has the
        // layout of a pointer that may be null.
        unsafe {
            let mut bottom = &raw mut (*top).below;
            while let Some(next) = &mut *bottom {
                bottom = &raw mut next.below;
            }
            let _ = self.0.fetch_update(SeqCst, SeqCst, |old| {
                bottom.cast::<*mut Slip>().write(old);
                Some(top)
            });
        }
    }

    fn is_empty(&self) -> bool {
        self.0.load(SeqCst).is_null()
    }

    /// Newest first.
    fn take(&self) -> Option<&'static mut Slip> {
        // SAFETY: the swap makes every slip of the pile ours alone.
        if self.is_empty() { None } else { unsafe { self.0.swap(null_mut(), SeqCst).as_mut() } }
    }
}

impl Desk {
    /// The parent's desk, unless the fork caught another thread in the middle of a change. Then
    /// the child knows no inherited object, and its scan takes their memory for roots.
    pub fn inherit(parent: Option<&'static Desk>) -> Option<&'static Desk> {
        let empty = || Desk {
            ledger: Flagged::new(Ledger::new()),
            tray: Pile(AtomicPtr::default()),
            blanks: Pile(AtomicPtr::default()),
        };
        parent.filter(|desk| desk.ledger.try_take().is_some()).or_else(|| Some(SPARSE.put(empty())?))
    }

    /// An object is counted at once and released only from the tray, so meanwhile the totals are too high.
    pub fn is_behind(&self) -> bool {
        !self.tray.is_empty()
    }

    fn submit(&self, change: Change, shares: &mut Shares) -> Option<()> {
        match self.ledger.try_take() {
            Some(mut ledger) => {
                self.empty_tray(&mut ledger, shares)?;
                ledger.apply(change, shares)?;
            }
            None => self.tray.put(self.slip(change)?),
        }
        self.finish(shares)
    }

    /// A slip may have arrived just as the ledger was let go.
    fn finish(&self, shares: &mut Shares) -> Option<()> {
        while !self.tray.is_empty()
            && let Some(mut ledger) = self.ledger.try_take()
        {
            self.empty_tray(&mut ledger, shares)?;
        }
        Some(())
    }

    fn slip(&self, change: Change) -> Option<&'static mut Slip> {
        let Some(slip) = self.blanks.take() else { return DENSE.put(Slip { change, below: None }) };
        if let Some(rest) = slip.below.take() {
            // Nearly always the pile is still empty, and the rest goes back without being walked.
            let rest = core::ptr::from_mut(rest);
            if self.blanks.0.compare_exchange(null_mut(), rest, SeqCst, SeqCst).is_err() {
                // SAFETY: it was not published, so it is still ours.
                self.blanks.put(unsafe { &mut *rest });
            }
        }
        slip.change = change;
        Some(slip)
    }

    fn empty_tray(&self, ledger: &mut Ledger, shares: &mut Shares) -> Option<()> {
        let (mut newest_first, mut oldest_first) = (self.tray.take(), None);
        while let Some(slip) = newest_first {
            newest_first = core::mem::replace(&mut slip.below, oldest_first);
            oldest_first = Some(slip);
        }
        while let Some(slip) = oldest_first {
            oldest_first = slip.below.take();
            ledger.apply(slip.change, shares)?;
            self.blanks.put(slip);
        }
        Some(())
    }
}

impl Recorder {
    pub fn change(&mut self, change: Change) {
        self.keep_time();
        with_room(|| self.image.trace.or_stop(self.image.ledger.submit(change, &mut self.shares)));
    }

    /// Counts the object at once, so that it is in the file when the hook returns.
    pub fn add(&mut self, space: Space, object: Object) {
        self.keep_time_for(object.bytes as usize);
        self.shares.add(object.stamp, object.bytes as i64, 1);
        self.change(Change::Add(space, object));
    }

    /// Reads the ledger, unless another thread has it.
    pub fn peek_at_ledger<T>(&mut self, read: impl FnOnce(&Ledger) -> T) -> Option<T> {
        self.use_ledger(self.image.ledger.ledger.try_take()?, |held| Some(read(held.up_to_date()?)))
    }

    /// Takes the ledger for a scan. This does wait, but not for ever: the thread that has it may be
    /// this one, in a signal handler.
    pub fn with_ledger<T>(&mut self, action: impl FnOnce(&mut Held) -> Option<T>) -> Option<T> {
        const PATIENCE: u64 = 2_000_000_000;
        let desk = self.image.ledger;
        // Another thread's scan stops this one too, so that takes just one of the rounds.
        self.use_ledger((0..2).find_map(|_| task::patiently(PATIENCE, || desk.ledger.try_take()))?, action)
    }

    fn use_ledger<T>(
        &mut self,
        ledger: Taken<'static, Ledger>,
        action: impl FnOnce(&mut Held) -> Option<T>,
    ) -> Option<T> {
        let result = action(&mut Held { ledger, shares: &mut self.shares });
        self.image.trace.or_stop(self.image.ledger.finish(&mut self.shares));
        result
    }
}

/// The ledger, while changes to it pile up in the tray.
pub struct Held<'a> {
    ledger: Taken<'static, Ledger>,
    shares: &'a mut Shares,
}

impl Held<'_> {
    pub fn up_to_date(&mut self) -> Option<&mut Ledger> {
        let image = self.shares.image;
        image.trace.or_stop(image.ledger.empty_tray(&mut self.ledger, self.shares))?;
        Some(&mut self.ledger)
    }
}
