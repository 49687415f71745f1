//! Colour, help and completions.

use std::process::Command;

use gpuleak_tests::{Program, finish, gpuleak, release};

const LOSER: &str = "#include \"case.h\"\nint main() { for (int i = 0; i < 9; i++) USE(malloc(7)); }";
const ESCAPE: char = '\x1b';

/// What a shell's command line prints on a terminal.
fn on_terminal(program: &Program, line: &str) -> String {
    let mut command = Command::new("python3");
    command.args(["-c", "import pty, sys; pty.spawn(['sh', '-c', sys.argv[1]])", line]);
    command.env("gpuleak", release().join("gpuleak")).env("TERM", "xterm").env_remove("NO_COLOR");
    finish(command.current_dir(program.folder())).stdout
}

#[test]
fn only_a_text_report_on_a_terminal_has_colour() {
    let program = Program::from_text("lose.c", LOSER);
    let show = |line: &str| on_terminal(&program, line);
    for line in
        ["$gpuleak run -o out ./program >/dev/null", "$gpuleak check out", "NO_COLOR= $gpuleak report out"]
    {
        assert!(show(line).contains("\x1b[31mLeak of "), "{line}: {}", show(line));
    }
    let plain = show("$gpuleak report out | cat");
    let coloured = show("$gpuleak report out");
    let stripped: String =
        coloured.split(ESCAPE).map(|part| part.split_once('m').map_or(part, |both| both.1)).collect();
    assert_eq!(stripped, plain);
    for line in [
        "NO_COLOR=1 $gpuleak report out",
        "TERM=dumb $gpuleak report out",
        "$gpuleak report out --format json",
        "$gpuleak report out -o file && cat file",
        "$gpuleak run -o other ./program 2>file; cat file",
        "NO_COLOR=1 $gpuleak run --help",
    ] {
        let shown = show(line);
        assert!(shown.len() > 200 && !shown.contains(ESCAPE), "{line}: {shown}");
    }
}

#[test]
fn help_has_examples_and_keeps_the_statuses() {
    let help = finish(gpuleak().args(["check", "--help"])).stdout;
    assert!(help.contains("Examples:\n") && help.contains("\n  gpuleak check -- "), "{help}");
    assert!(help.contains("Exit status: 0 clean"), "{help}");
}

#[test]
fn bash_completes_commands_and_their_values() {
    let complete = |words: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _gpuleak gpuleak "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        finish(Command::new("bash").args(["-c", &script]).arg(release().join("gpuleak"))).stdout
    };
    assert_eq!(complete("gpuleak che"), "check\n");
    assert_eq!(complete("gpuleak report --format js"), "json\n");
    assert_eq!(complete("gpuleak judge"), "\n");
    for shell in ["zsh", "fish"] {
        assert!(finish(gpuleak().args(["completions", shell])).stdout.contains("lib-path"));
    }
    assert_eq!(finish(gpuleak().args(["completions", "nosuch"])).status.code(), Some(2));
}
