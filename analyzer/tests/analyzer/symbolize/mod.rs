//! The symbolizer, on programs built by the real compilers.

mod damage;
mod files;
mod names;
mod program;
mod spelling;
