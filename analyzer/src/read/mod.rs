//! The first stage: from files to checked [`Trace`]s. Nothing in a file is trusted.

mod catalog;
mod command;
mod error;
mod expand;
mod file;
mod folder;
mod follow;
mod history;
mod id_map;
pub mod jobs;
mod liveness;
mod meter;
mod pack;
mod parse;
mod peaks;
mod points;
mod python_code;
mod records;
mod stack_table;
mod trace;
mod window;

pub use catalog::{Catalog, Entry};
pub use command::{CommandLine, program_name};
pub use error::{Cause, Unreadable};
pub use file::{is_pack, is_trace, read_header, read_trace};
pub use folder::{Input, select, traces_in};
pub use follow::Follower;
pub use history::History;
pub use id_map::IdMap;
pub use liveness::{Liveness, Observation, start_ticks_of};
pub use pack::{Pack, PackWriter};
pub use python_code::PythonCode;
pub use stack_table::{StackIndex, StackTable};
pub use trace::{LoadedModule, ScanResult, Trace, padded_text};
pub use window::Window;
