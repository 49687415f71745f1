//! The analyzer. Data moves one way through these stages, and none imports a later one:
//!
//! 1. [`read`] checks and decodes trace files and packs.
//! 2. [`gather`] keeps what matters of each, with its stacks in one tree ([`stacks`]).
//! 3. [`symbolize`] names the tree's addresses.
//! 4. [`classify`] gives verdicts from the frames, [`knowledge`] and the [`growth`] rule, and builds the [`report`].
//! 5. [`gate`] decides whether the run passes, perhaps against a [`baseline`].
//! 6. [`render`] writes text or JSON.
//!
//! [`analysis`] runs the first four. [`commands`] is the command line, [`config`] reads a project's settings,
//! [`launch`] starts programs, and [`pack`] keeps traces with their symbols.

pub mod analysis;
pub mod baseline;
pub mod classify;
pub mod commands;
pub mod config;
mod doctor;
pub mod gate;
pub mod gather;
pub mod growth;
pub mod jobs;
pub mod knowledge;
pub mod launch;
mod live;
pub mod pack;
mod pipeline;
mod progress;
pub mod read;
pub mod render;
pub mod report;
pub mod stacks;
pub mod suppress;
pub mod symbolize;
pub mod total;
mod units;
