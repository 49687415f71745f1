//! `gpuleak completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::output::{complain, to_stdout};

#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn completions(arguments: Arguments) -> u8 {
    // The generators offer hidden commands too, and panic if they can't write.
    let all = super::Arguments::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("gpuleak").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "gpuleak", &mut script);
    to_stdout(|out| out.write_all(&script)).map_or_else(complain, |()| 0)
}
