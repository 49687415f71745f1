//! The symbolizer, on programs built by the real compilers.

mod aarch64;
mod damage;
mod files;
mod names;
mod program;
mod spelling;
