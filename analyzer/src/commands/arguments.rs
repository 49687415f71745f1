//! The option that lets the traced programs' arguments be seen.

use gpuleak_format::Disclosure;

#[derive(clap::Args)]
#[group(id = "whole_commands")]
pub struct Options {
    /// Keep whole command lines, with any secrets in them, as GPULEAK_ARGUMENTS=1 does
    #[arg(long)]
    arguments: bool,
}

impl Options {
    pub fn disclosure(&self) -> Disclosure {
        let variable = std::env::var_os(Disclosure::VARIABLE).unwrap_or_default();
        let asked = Disclosure::parse(variable.as_encoded_bytes()).unwrap_or(Disclosure::Hidden);
        if self.arguments { Disclosure::Shown } else { asked }
    }

    pub fn shown(&self) -> bool {
        self.disclosure() == Disclosure::Shown
    }
}
