//! Each format of the report, from real runs, in the programs that read it.

mod browser;
mod gate;
mod hostile;
mod metrics;
mod page;
mod peaks;
mod profiles;
mod readers;
mod runs;
