//! The option that lets the traced programs' arguments be seen.

use gpuleak_format::{ARGUMENTS_VARIABLE, RECORD_ONLY, is_on};

#[derive(clap::Args)]
#[group(id = "whole_commands")]
pub struct Options {
    /// Keep whole command lines, with any secrets in them, as GPULEAK_ARGUMENTS=1 does
    #[arg(long)]
    arguments: bool,
}

impl Options {
    pub fn shown(&self) -> bool {
        let variable = std::env::var_os(ARGUMENTS_VARIABLE);
        self.arguments
            || variable.is_some_and(|value| is_on(value.as_encoded_bytes()) && value != RECORD_ONLY)
    }
}
