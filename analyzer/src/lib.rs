//! The analyzer.

pub mod symbolize;
