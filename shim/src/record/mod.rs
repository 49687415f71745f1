//! Turns what the hooks report into sites and totals.

pub mod blocks;
mod changes;
mod checkpoint;
mod failures;
mod gauges;
mod host;
mod image;
mod inherited;
pub mod local;
mod peak;
mod recorder;
mod refusals;
pub mod registry;
pub mod rising;
mod sampling;
mod series;
mod site_entry;
mod sites;
pub mod small_objects;
mod stamp;
mod tally;
mod totals;
mod work;

pub use failures::{FailureRecord, Fault};
pub use gauges::{Gauge, reading_all_tables};
pub use host::HostApi;
pub use image::{Image, Supervisor};
pub use recorder::{Entered, Recorder, enter_slowly, is_busy, try_enter};
pub use refusals::{Limit, Standing};
pub use sites::{Kind, owner_flags};
pub use stamp::Stamp;
pub use totals::Shares;
pub use work::LeftOut;
