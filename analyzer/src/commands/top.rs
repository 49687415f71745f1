//! `gpuleak top`

#[derive(clap::Args)]
pub struct Arguments {}

pub fn top(_: Arguments) -> u8 {
    super::output::complain("this build has no `top`")
}
