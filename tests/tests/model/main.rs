//! Model-checks the shim's lock-free containers: their own source, over loom's atomics. A value is a
//! loom cell, so reading one that was not properly published fails too.

// The files bring code and unit tests that only the shim uses.
#![allow(dead_code, unused_imports)]

mod atomic;
#[path = "../../../shim/src/store/list.rs"]
mod list;
#[path = "../../../shim/src/store/map.rs"]
mod map;
#[path = "../../../shim/src/store/slot.rs"]
mod slot;
#[path = "../../../shim/src/sys/try_lock.rs"]
mod try_lock;

/// Stands in for the shim's arenas, which never free either.
mod arena {
    pub use super::slot::Slot;

    pub struct Arena;
    pub static DENSE: Arena = Arena;
    pub static SPARSE: Arena = Arena;

    /// # Safety
    /// Zeros are a value of the type.
    pub unsafe trait Zeroed {}

    impl Arena {
        pub fn put<T>(&self, value: T) -> Option<&'static mut T> {
            Some(Box::leak(Box::new(value)))
        }

        pub fn slice<T: Zeroed>(&self, count: usize) -> Option<&'static mut [T]> {
            // SAFETY: the trait says so.
            Some((0..count).map(|_| unsafe { std::mem::zeroed() }).collect::<Vec<T>>().leak())
        }
    }
}

use map::{Key, Map};

struct Value(loom::cell::Cell<u64>);

// SAFETY: loom fails the model if two threads reach the cell without ordering.
unsafe impl Sync for Value {}

impl Value {
    fn new(number: u64) -> Value {
        Value(loom::cell::Cell::new(number))
    }
}

/// Runs `work` on two threads, in every order, and gives `check` their results.
fn race<S: Sync, R: Send + 'static>(make: fn() -> S, work: fn(&'static S, u64) -> R, check: fn(&S, [R; 2])) {
    loom::model(move || {
        atomic::restock();
        let shared: &'static S = Box::leak(Box::new(make()));
        let other = loom::thread::spawn(move || work(shared, 2));
        check(shared, [work(shared, 1), other.join().unwrap()]);
    });
}

fn threads_agree_on_a_key_and_lose_no_other() {
    race(
        || Map::<Value>::new(0).unwrap(),
        |map, thread| {
            [0, thread]
                .map(|key| map.get_or_add(Key::of([key]), || Some(Value::new(thread))).unwrap().0.get())
        },
        |map, [[first, one], [second, two]]| {
            assert_eq!((first, one, two), (second, 1, 2));
            assert_eq!([0, 1, 2].map(|key| map.get(Key::of([key])).unwrap().0.get()), [first, 1, 2]);
        },
    );
}

fn a_list_keeps_every_item() {
    race(
        list::List::<Value>::new,
        |list, thread| {
            list.push(Value::new(thread)).map(|_| list.iter().map(|value| value.0.get()).sum::<u64>())
        },
        |list, seen| {
            assert_eq!(list.iter().map(|value| value.0.get()).sum::<u64>(), 3);
            assert!(seen.contains(&Some(3)));
        },
    );
}

fn a_lock_lets_one_in_at_a_time() {
    race(
        || try_lock::TryLock::new(Value::new(0)),
        |flag, thread| {
            flag.try_lock().map(|value| value.0.set(value.0.get() + thread)).map_or(0, |()| thread)
        },
        |flag, added| {
            assert_ne!(added, [0, 0]);
            assert_eq!(flag.try_lock().unwrap().0.get(), added[0] + added[1]);
        },
    );
}

fn main() {
    let models: [fn(); 3] =
        [threads_agree_on_a_key_and_lose_no_other, a_list_keeps_every_item, a_lock_lets_one_in_at_a_time];
    models.iter().for_each(|model| model());
    println!("model: {} passed, 0 failed", models.len());
}
