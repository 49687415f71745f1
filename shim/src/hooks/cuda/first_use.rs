//! The first use of a kernel or a graph can load code onto the card, so it is measured. Later uses are
//! only passed on.

use super::driver;
use super::hook::Effect;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The kernels and graphs that have been used. One that drops out is merely measured again.
static USED: [[AtomicUsize; 4]; 2048] = [const { [const { AtomicUsize::new(0) }; 4] }; _];

fn set_of(handle: usize) -> &'static [AtomicUsize; 4] {
    &USED[(handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % USED.len()]
}

/// A call of one function for one kernel or graph, in one context.
#[derive(Clone, Copy)]
pub struct Use(usize);

impl Use {
    #[inline(always)]
    pub fn of(handle: usize, function: usize, effect: Effect) -> Use {
        if matches!(effect, Effect::LaunchGraph) {
            return Use(handle);
        }
        let context = driver::current_context();
        Use(handle ^ function.rotate_left(20) ^ context.unwrap_or(0).rotate_left(40))
    }

    #[inline(always)]
    pub fn is_known(self) -> bool {
        set_of(self.0).iter().any(|slot| slot.load(Relaxed) == self.0)
    }

    pub fn note(self) {
        let set = set_of(self.0);
        let victim = set.iter().find(|slot| slot.load(Relaxed) == 0);
        victim.unwrap_or(&set[(crate::sys::ticks::ticks() >> 6) as usize % 4]).store(self.0, Relaxed);
    }
}

/// For a graph that is gone, since another may get its handle.
pub fn forget(handle: usize) {
    set_of(handle).iter().filter(|slot| slot.load(Relaxed) == handle).for_each(|slot| slot.store(0, Relaxed));
}

/// The same for all kernels.
pub fn forget_all() {
    USED.iter().flatten().filter(|slot| slot.load(Relaxed) != 0).for_each(|slot| slot.store(0, Relaxed));
}
