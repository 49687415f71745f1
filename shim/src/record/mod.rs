//! Turns what the hooks report into sites and totals.

pub mod blocks;
mod checkpoint;
mod failures;
mod gauges;
mod host;
mod image;
pub mod lane;
mod sampling;
mod series;
mod sites;
mod tallies;
mod work;

pub use failures::{FailureRecord, Fault};
pub use gauges::Gauge;
pub use host::HostApi;
pub use image::Image;
pub use lane::{Recorder, enter};
pub use sites::{Kind, Stamp, owner_flags};
pub use tallies::Shares;
