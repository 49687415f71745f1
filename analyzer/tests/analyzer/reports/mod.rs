//! The commands, on traces that the tests write themselves.

mod bad_input;
mod builder;
mod config;
mod gate;
mod gpu;
mod growth;
mod launch;
mod lines;
mod omitted;
mod pools;
mod reading;
mod runtimes;
mod screen;
mod text;
mod workspace;
