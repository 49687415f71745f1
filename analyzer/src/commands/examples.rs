//! The examples at the end of each `--help`.

use clap::Command;

/// What an example does, and its command line.
type Example = (&'static str, &'static str);

fn examples(command: &str) -> &'static [Example] {
    match command {
        "gpuleak" => &[
            ("Find a program's leaks", "gpuleak run -- ./server --port 8000"),
            ("Fail a CI job on a leak", "gpuleak check -- python train.py"),
            ("Read the last traces in a browser", "gpuleak report gpuleak-out --format html -o leaks.html"),
        ],
        "run" => &[
            ("Record a program, and print its report", "gpuleak run -- ./server --port 8000"),
            (
                "Keep the traces elsewhere, and ignore start-up",
                "gpuleak run -o traces --warmup 30s -- python train.py",
            ),
        ],
        "report" => &[
            ("Print the report of a finished or running program", "gpuleak report gpuleak-out"),
            ("Make one page for a browser", "gpuleak report gpuleak-out --format html -o leaks.html"),
            (
                "Make test results for CI; sarif and markdown suit it too",
                "gpuleak report gpuleak-out --format junit -o leaks.xml",
            ),
            (
                "Make a profile for pprof; folded suits flame graph tools",
                "gpuleak report gpuleak-out --format pprof -o leaks.pb.gz",
            ),
            (
                "Give a service's figures to node_exporter",
                "gpuleak report traces --format prometheus -o /var/lib/prometheus/node-exporter/gpuleak.prom",
            ),
        ],
        "check" => &[
            ("Fail if a program leaks", "gpuleak check -- ./stress-test"),
            (
                "Allow a little, and don't count shells",
                "gpuleak check --budget host=64k --ignore-process bash -- ./ci.sh",
            ),
            (
                "Leave a page and test results behind",
                "gpuleak check --write html=leaks.html --write junit=leaks.xml -- ./stress-test",
            ),
            ("Fail only on new or larger leaks", "gpuleak check gpuleak-out --baseline leaks.json"),
        ],
        "baseline" => &[("Accept today's leaks", "gpuleak baseline gpuleak-out -o leaks.json")],
        "diff" => &[
            ("Compare two runs", "gpuleak diff before after"),
            ("Compare a run with a baseline", "gpuleak diff leaks.json gpuleak-out --format json"),
        ],
        "suppress" => {
            &[("Suppress the report's second leak", "gpuleak suppress gpuleak-out --leak 2 >> leaks.supp")]
        }
        "mark" => &[
            ("End the warm-up of server 4242 and its workers", "gpuleak mark 4242 warm"),
            ("Check a service for lost blocks while it runs", "gpuleak mark --scan 4242"),
        ],
        "top" => &[
            ("Watch what is recording into the default folder", "gpuleak top"),
            ("Watch a job's ranks", "gpuleak top /shared/traces"),
        ],
        "pack" => &[
            ("Pack a run while its binaries are still there", "gpuleak pack gpuleak-out -o run.pack"),
            ("Read it on another machine", "gpuleak report run.pack"),
        ],
        "doctor" => &[
            ("Examine this machine", "gpuleak doctor"),
            ("Examine a program too", "gpuleak doctor -- ./server"),
        ],
        "lib-path" => &[("Record without a launcher", "LD_PRELOAD=$(gpuleak lib-path) ./server")],
        "header" => &[("Get the calls for marks and pools", "gpuleak header > gpuleak.h")],
        "completions" => &[
            ("Complete in this bash", "source <(gpuleak completions bash)"),
            ("Complete in every fish", "gpuleak completions fish > ~/.config/fish/completions/gpuleak.fish"),
        ],
        _ => &[],
    }
}

/// Puts them before what each command already has at its end.
pub fn add_to(command: Command) -> Command {
    let heading = command.get_styles().get_header();
    let mut text = format!("{heading}Examples:{heading:#}");
    for (purpose, line) in examples(command.get_name()) {
        text += &format!("\n  # {purpose}\n  {line}\n");
    }
    text.extend(command.get_after_help().map(|rest| format!("\n{rest}")));
    command.after_help(text).mut_subcommands(add_to)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Arguments;

    #[test]
    fn every_command_has_examples_and_each_of_them_parses() {
        let all = Arguments::command();
        for command in all.get_subcommands().filter(|command| !command.is_hide_set()).chain([&all]) {
            let examples = examples(command.get_name());
            assert!(!examples.is_empty(), "{} has none", command.get_name());
            for (_, line) in examples {
                let call = line[line.find("gpuleak ").unwrap()..].split([')', '>']).next().unwrap();
                if let Err(error) = all.clone().try_get_matches_from(call.split_whitespace()) {
                    panic!("{line}: {error}");
                }
            }
        }
    }
}
