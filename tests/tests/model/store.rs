//! The containers that threads share.

#[path = "../../../shim/src/store/list.rs"]
pub mod list;
#[path = "../../../shim/src/store/map.rs"]
pub mod map;
#[path = "../../../shim/src/store/numbered.rs"]
mod numbered;
#[path = "../../../shim/src/store/arena.rs"]
mod real_arena;
#[path = "../../../shim/src/store/slot.rs"]
mod slot;

use crate::{Value, race, watch};
use map::{Key, Map};

/// The real arenas have models of their own. In the others, their exchanges would multiply the orders to
/// try, and could hide a missing ordering.
pub mod arena {
    pub use super::real_arena::{Slot, Zeroed};
    use crate::memory::allocate;

    pub struct Arena;
    pub static DENSE: Arena = Arena;
    pub static SPARSE: Arena = Arena;

    impl Arena {
        pub fn put<T>(&self, value: T) -> Option<&'static mut T> {
            let place = allocate(size_of::<T>(), align_of::<T>()).cast::<T>();
            // SAFETY: the place fits a `T`, and stays for the execution.
            unsafe {
                place.write(value);
                place.as_mut()
            }
        }

        pub fn slice<T: Zeroed>(&self, count: usize) -> Option<&'static mut [T]> {
            let place = allocate(count * size_of::<T>(), align_of::<T>());
            // SAFETY: the place fits them and stays for the execution, and zeros are valid.
            Some(unsafe { std::slice::from_raw_parts_mut(place.cast(), count) })
        }

        pub fn get_or_zeroed<T: Zeroed + Sync>(&self, slot: &Slot<T>) -> Option<&'static T> {
            slot.get().or_else(|| Some(slot.set(self.slice(1)?.first()?)))
        }
    }
}

pub mod side_stack {
    pub fn with_room<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
        work()
    }
}

pub fn threads_agree_on_a_key_and_lose_no_other() {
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

pub fn threads_agree_on_a_number() {
    race(
        numbered::Numbered::<Value>::new,
        |table, thread| table.get_or_add(1, || Some(arena::SPARSE.put(Value::new(thread))?)).unwrap().0.get(),
        |table, seen| assert_eq!(seen, [table.get(1).unwrap().0.get(); 2]),
    );
}

pub fn a_list_keeps_every_item() {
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

pub fn an_arena_gives_no_byte_twice() {
    race(
        || (),
        |(), _| real_arena::SPARSE.take(8, 8).unwrap().addr().get(),
        |(), [one, two]| {
            assert!(one.abs_diff(two) >= 8);
            assert!(real_arena::ranges().any(|range| range.contains(&one) && range.contains(&two)));
        },
    );
}

pub fn a_listed_chunk_is_whole() {
    watch(|| (), |()| _ = real_arena::SPARSE.take(8, 8), |()| real_arena::ranges().count() != 0);
}
