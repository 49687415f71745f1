//! The memory of one execution. The shim finds its atomics in statics, in zeroed memory and in the file,
//! where loom's can't lie. So each address is given one of a stock of loom's on first use.
//!
//! loom runs all threads of a model on one of the system's.

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU64;
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

const MOST_ATOMICS: usize = 48;

#[derive(Default)]
struct Memory {
    /// Made before any thread is, since loom takes the making for a write.
    stock: Vec<Rc<AtomicU64>>,
    /// By address and size.
    atomics: HashMap<(usize, usize), Word>,
    allocations: Vec<Allocation>,
}

/// An atomic, whose value is the sum of these.
#[derive(Clone)]
pub struct Word {
    pub initial: u64,
    pub change: Rc<AtomicU64>,
}

struct Allocation {
    start: *mut u8,
    layout: Layout,
    /// Stands for the plain stores that fill it before it is published.
    contents: UnsafeCell<()>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `allocate` took it with this layout, and its execution is over.
        unsafe { dealloc(self.start, self.layout) }
    }
}

thread_local!(static MEMORY: RefCell<Memory> = RefCell::default());

/// Begins an execution. Every static has its first value again.
pub fn reset() {
    MEMORY.set(Memory { stock: (0..MOST_ATOMICS).map(|_| Rc::default()).collect(), ..Memory::default() });
}

/// Zeroed memory. A thread fails the model if it uses an atomic there without being ordered after this.
pub fn allocate(size: usize, align: usize) -> *mut u8 {
    let layout = Layout::from_size_align(size.max(1), align).unwrap();
    // SAFETY: the size is not 0.
    let start = unsafe { alloc_zeroed(layout) };
    let allocation = Allocation { start, layout, contents: UnsafeCell::new(()) };
    allocation.contents.with_mut(|_| ());
    MEMORY.with_borrow_mut(|memory| memory.allocations.push(allocation));
    start
}

/// The atomic at `place`, which must not move once it has been used.
pub fn word<T>(place: &T, initial: u64) -> Word {
    let address = std::ptr::from_ref(place) as usize;
    MEMORY.with_borrow_mut(|Memory { stock, atomics, allocations }| {
        let holds = |each: &&Allocation| address.wrapping_sub(each.start as usize) < each.layout.size();
        allocations.iter().filter(holds).for_each(|each| each.contents.with(|_| ()));
        let new = || Word { initial, change: stock.pop().expect("raise MOST_ATOMICS") };
        atomics.entry((address, size_of::<T>())).or_insert_with(new).clone()
    })
}
