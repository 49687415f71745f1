//! `gpuleak report` and `gpuleak top`, on processes that are running.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use gpuleak_tests::{Program, finish, gpuleak};
use serde_json::Value;

/// It runs until its stdin is closed, which waiting for it does.
fn start(command: &mut Command) -> Child {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    read_until(child.stdout.as_mut().unwrap(), "ready\n");
    child
}

fn read_until(from: &mut impl Read, wanted: &str) -> String {
    let (mut seen, mut byte) = (Vec::new(), [0]);
    while !seen.ends_with(wanted.as_bytes()) {
        let count = from.read(&mut byte).unwrap_or(0);
        // `top` writes for as long as its program runs.
        assert!(count == 1 && seen.len() < 100_000, "no {wanted:?} in {}", String::from_utf8_lossy(&seen));
        seen.push(byte[0]);
    }
    String::from_utf8(seen).unwrap()
}

fn top(program: &Program, arguments: &[&str]) -> Command {
    let mut top = gpuleak();
    top.args(["top", "--interval", "50ms"]).args(arguments).current_dir(program.folder());
    top
}

fn grower() -> Program {
    Program::from_file("ranks/_grower.c")
}

#[test]
fn a_trace_that_is_being_written_is_never_damaged() {
    let program = grower();
    let mut child = start(program.preloaded().arg("threads"));
    let watcher = top(&program, &[]).stdout(Stdio::piped()).spawn().unwrap();
    let watcher = std::thread::spawn(|| watcher.wait_with_output().unwrap());
    let report = |format| {
        let ended = finish(
            gpuleak().args(["report", "gpuleak-out", "--format", format]).current_dir(program.folder()),
        );
        assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
        ended.stdout
    };
    for _ in 0..12 {
        assert!(report("text").contains("is still running"));
    }
    let json: Value = serde_json::from_str(&report("json")).unwrap();
    let groups = json["processes"][0]["groups"].as_array().unwrap();
    assert!(groups.iter().any(|group| group["frames"][0]["function"] == "keep"));
    drop(child.stdin.take());
    while child.try_wait().unwrap().is_none() {
        assert!(!report("text").contains("killed"));
    }
    let watched = String::from_utf8(watcher.join().unwrap().stdout).unwrap();
    assert!(watched.contains("exited") && !watched.contains("damaged"), "{watched}");
}

#[test]
fn top_shows_totals_pools_and_the_line_that_grows() {
    let program = grower();
    let mut child = start(&mut program.under(&["run"]));
    let [by_folder, by_pid] = [&["-n", "12"][..], &["-n", "12", &child.id().to_string()]]
        .map(|each| finish(&mut top(&program, each)));
    for ended in [by_folder, by_pid] {
        assert!(ended.status.success() && !ended.stdout.contains('\x1b'), "{ended:?}");
        let snapshots: Vec<&str> = ended.stdout.split("gpuleak top: 1 process running").skip(1).collect();
        assert_eq!(snapshots.len(), 12, "{}", ended.stdout);
        let lines: Vec<String> =
            snapshots[11].lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert!(lines.contains(&r"slab\u{1b}[31m host 8.0 MiB 2.0 MiB".into()), "{lines:#?}");
        assert!(lines.last().unwrap().ends_with("host keep _grower.c:12"), "{lines:#?}");
        assert!(
            lines.iter().any(|line| line.starts_with("program (pid") && line.contains(" MiB")),
            "{lines:#?}"
        );
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn top_follows_new_processes_and_ends_with_the_last() {
    let program = grower();
    let rank = |number| start(program.preloaded().env("PMI_RANK", number).env("PMI_SIZE", "2"));
    let mut first = rank("0");
    let mut watcher = top(&program, &[]).stdout(Stdio::piped()).spawn().unwrap();
    let mut shown = BufReader::new(watcher.stdout.take().unwrap());
    read_until(&mut shown, "1 process running");
    let mut second = rank("1");
    read_until(&mut shown, "keep _grower.c:12, in ranks 0-1");
    first.wait().unwrap();
    read_until(&mut shown, "exited");
    second.kill().and_then(|()| second.wait()).unwrap();
    let rest: Vec<String> = shown.lines().map(Result::unwrap).collect();
    assert!(rest.iter().any(|line| line.contains("(rank 1, pid") && line.contains("killed")), "{rest:#?}");
    assert!(watcher.wait().unwrap().success());

    let afterwards = finish(&mut top(&program, &[]));
    assert_eq!(afterwards.stdout.matches("no process running").count(), 1, "{afterwards:?}");
    assert!(afterwards.stdout.contains("exited") && afterwards.stdout.contains("killed"), "{afterwards:?}");
}

#[test]
fn top_names_what_it_cannot_watch() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("notes"), "text").unwrap();
    let mut untraced = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let cases = [
        ("--once", "gpuleak-out: no such file"),
        (".", "holds no trace"),
        ("notes", "not a gpuleak trace"),
        ("2147483647", "no such process"),
        (&untraced.id().to_string(), "not being traced"),
        ("--interval=nan", "an interval is from"),
    ];
    std::thread::scope(|scope| {
        for (argument, message) in cases {
            let folder = folder.path();
            scope.spawn(move || {
                let ended = finish(gpuleak().args(["top", argument]).current_dir(folder));
                assert!(ended.status.code() == Some(2) && ended.stderr.contains(message), "{ended:?}");
            });
        }
    });
    untraced.wait().unwrap();
}

/// Starts `command` on a new terminal of 9 rows and 50 columns, and gives the far side of that.
fn on_terminal(mut command: Command) -> (Child, File) {
    let size = libc::winsize { ws_row: 9, ws_col: 50, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut far, mut near) = (0, 0);
    // SAFETY: `openpty` writes two descriptors, which nothing else owns. The child makes only system calls.
    unsafe {
        assert_eq!(libc::openpty(&mut far, &mut near, std::ptr::null_mut(), std::ptr::null(), &size), 0);
        let [far, near] = [far, near].map(|number| File::from_raw_fd(number).try_clone().unwrap());
        command.env("TERM", "xterm").stdin(near.try_clone().unwrap()).stdout(near).pre_exec(|| {
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        });
        (command.spawn().unwrap(), far)
    }
}

fn echoes(terminal: &File) -> bool {
    // SAFETY: zeros are a valid `termios`, which the call fills.
    unsafe {
        let mut settings: libc::termios = std::mem::zeroed();
        assert_eq!(libc::tcgetattr(terminal.as_raw_fd(), &mut settings), 0);
        settings.c_lflag & libc::ECHO != 0
    }
}

#[test]
fn top_fits_a_terminal_and_gives_it_back() {
    let program = grower();
    let mut child = start(&mut program.preloaded());
    for (key, no_color, signal) in [(b"\x03", "1", Some(libc::SIGINT)), (b"q", "", None)] {
        let mut command = top(&program, &[]);
        command.env("NO_COLOR", no_color);
        let (mut watcher, mut terminal) = on_terminal(command);
        read_until(&mut terminal, "\x1b[?1049h");
        read_until(&mut terminal, "keep _grower");
        read_until(&mut terminal, "\x1b[H");
        let screen = read_until(&mut terminal, "\x1b[J");
        assert_eq!(screen.contains("\x1b[1m"), no_color.is_empty(), "{screen}");
        let text = ["\x1b[K", "\x1b[J", "\x1b[1m", "\x1b[0m"]
            .iter()
            .fold(screen, |text, code| text.replace(code, ""));
        assert!(!text.contains('\x1b') && text.lines().count() <= 9, "{text}");
        assert!(text.lines().all(|line| line.chars().count() < 50), "{text}");
        assert!(!echoes(&terminal));
        terminal.write_all(key).unwrap();
        // A read that overlaps the closing of the other side can fail before it has given the last bytes.
        assert_eq!(watcher.wait().unwrap().signal(), signal);
        read_until(&mut terminal, "\x1b[?7h\x1b[?25h\x1b[?1049l");
        assert!(echoes(&terminal));
    }
    assert!(child.wait().unwrap().success());
}
