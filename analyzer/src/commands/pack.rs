//! `gpuleak pack`

#[derive(clap::Args)]
pub struct Arguments {}

pub fn pack(_: Arguments) -> u8 {
    super::output::complain("this build has no `pack`")
}
