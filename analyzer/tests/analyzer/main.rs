//! The analyzer's integration tests. They are one program, since each one more takes long to link.

mod compression;
mod damaged_packs;
mod floors;
mod histories;
mod reports;
mod symbolize;
