//! The registry's lock and its pending queue, over a registry that adds up numbers.

#[path = "../../../../shim/src/record/registry/shared.rs"]
mod shared;

use super::{Image, Stamp};
use crate::{Value, race};
pub use shared::SharedRegistry;

#[derive(Clone, Copy)]
pub struct Space;

#[derive(Clone, Copy)]
pub struct Object {
    stamp: Stamp,
    bytes: u64,
}

pub struct Registry {
    bytes: Value,
    ledger: Option<()>,
}

impl Registry {
    fn new() -> Registry {
        Registry { bytes: Value::new(0), ledger: None }
    }

    fn apply(&mut self, Change::Add(_, object): Change, _: &mut Shares) -> Option<()> {
        self.bytes.0.set(self.bytes.0.get() + object.bytes);
        Some(())
    }
}

#[derive(Clone, Copy)]
pub enum Change {
    Add(Space, Object),
}

pub struct Shares {
    image: &'static Image,
}

impl Shares {
    fn add_to_tally(&mut self, _: Stamp, _: i64, _: i64) {}
}

pub struct Recorder {
    image: &'static Image,
    shares: Shares,
}

impl Recorder {
    fn new(image: &'static Image) -> Recorder {
        Recorder { image, shares: Shares { image } }
    }

    fn keep_time(&mut self) {}

    fn keep_time_for(&mut self, _: usize) {}
}

pub fn no_change_is_left_pending() {
    race(
        || Image::new(0),
        |image, thread| Recorder::new(image).add(Space, Object { stamp: Stamp(0), bytes: thread }),
        |image, _| {
            assert!(!image.registry.is_behind());
            assert_eq!(Recorder::new(image).peek_at_registry(|registry| registry.bytes.0.get()), Some(3));
        },
    );
}
