//! Model-checks the shim's tables and its trace: their own source, over loom's atomics, which may give a
//! load any value that the C++ memory model allows.
//!
//! The modules are named as the shim's floors. Each includes some of that floor's files, stands in for
//! what else they import, and has their models.

// The files bring code and unit tests that only the shim uses.
#![allow(dead_code, unused_imports)]

// This gives the shim's files the model's atomics when they import `core::sync::atomic`.
extern crate self as core;
use std::{cell, ffi, iter, mem, ops, ptr, slice};
mod sync {
    pub(crate) use crate::atomic;
}

mod arch;
mod atomic;
mod memory;
mod record;
mod store;
mod sys;
mod trace;

use libtest_mimic::{Arguments, Trial};

/// Plain data. Reading one that was not properly published fails the model.
struct Value(loom::cell::Cell<u64>);

// SAFETY: loom fails the model if two threads reach the cell without ordering.
unsafe impl Sync for Value {}

impl Value {
    fn new(number: u64) -> Value {
        Value(loom::cell::Cell::new(number))
    }
}

/// Runs `work` on threads 1 and 2, in every order, and gives `check` their results.
fn race<S: Sync, R: Send + 'static>(make: fn() -> S, work: fn(&'static S, u64) -> R, check: fn(&S, [R; 2])) {
    explore(make, move |shared| {
        let other = loom::thread::spawn(move || work(shared, 2));
        check(shared, [work(shared, 1), other.join().unwrap()]);
    });
}

/// Runs `read` at every point of `write`. It says whether it saw anything to check, as it must at some point.
fn watch<S: Sync>(make: fn() -> S, write: fn(&'static S), read: fn(&'static S) -> bool) {
    let seen = std::sync::Arc::new(std::sync::OnceLock::new());
    let noted = seen.clone();
    explore(make, move |shared| {
        let reader = loom::thread::spawn(move || read(shared));
        write(shared);
        if reader.join().unwrap() {
            _ = noted.set(());
        }
    });
    assert!(seen.get().is_some(), "the reader never saw the write");
}

fn explore<S: Sync + 'static>(make: fn() -> S, run: impl Fn(&'static S) + Send + Sync + 'static) {
    loom::model(move || {
        memory::reset();
        run(Box::leak(Box::new(make())));
    });
}

macro_rules! trials {
    ($($model:path),* $(,)?) => {
        vec![$(Trial::test(stringify!($model), || {
            $model();
            Ok(())
        })),*]
    };
}

fn main() {
    let trials = trials![
        sys::a_lock_lets_one_in_at_a_time,
        store::threads_agree_on_a_key_and_lose_no_other,
        store::threads_agree_on_a_number,
        store::a_list_keeps_every_item,
        store::an_arena_gives_no_byte_twice,
        store::a_listed_chunk_is_whole,
        trace::a_finished_record_is_whole,
        trace::no_payload_comes_before_its_envelope,
        trace::a_log_has_the_entries_that_it_counts,
        trace::the_file_reaches_the_end_in_its_header,
        trace::writers_share_a_new_segment,
        record::a_live_block_has_its_own_size,
        record::neighbours_share_a_new_table,
        record::a_site_with_a_kind_has_its_stacks,
        record::a_checkpoint_misses_no_change,
        record::a_tally_is_saved_before_it_changes,
        record::registry::no_change_is_left_pending,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
