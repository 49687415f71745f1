//! The text report.

use std::process::{Command, Stdio};

use gpuleak_format::*;

use super::workspace::*;

#[test]
fn the_summary_comes_first_and_only_leaks_begin_with_leak_of() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let (small, held) =
        (trace.malloc("libc.so.6!strdup < name < main < libc.so.6!?"), trace.malloc("keep < main"));
    let large = trace.site("cudaMalloc", Memory::Device, "? < main");
    trace.found(small, Reach::Lost, 800, 10);
    trace.found(large, Reach::Lost, 2 << 20, 2);
    trace.found(held, Reach::Reachable, 4096, 1);
    trace.write();
    let expected = "\
gpuleak: 2 leaks, 2.0 MiB: ./app (pid 100)

                      host         device
  lost         800 B in 10   2.0 MiB in 2
  reachable   4.0 KiB in 1              -

The leaks:
     2.0 MiB  lost     device  app+0x10035
       800 B  lost     host    name app+0x10005

Leak of 2097152 bytes in 2 objects allocated from:
\t@ 200010035 app+0x10035
\t@ 200010015 main app+0x10015
  lost: 2.0 MiB of device memory in 2 blocks from cudaMalloc on GPU 1

Leak of 800 bytes in 10 objects allocated from:
\t@ 100010005 strdup libc.so.6+0x10005
\t@ 200010005 name app+0x10005
\t@ 200010015 main app+0x10015
  lost: 800 B of host memory in 10 blocks from malloc
";
    assert_eq!(workspace.text(), expected);
    let all = workspace.gpuleak(&["report", "out", "--all"]).stdout;
    assert_eq!(all.matches("Leak of").count(), 2);
    assert_has(&all, "Outstanding: 4096 bytes in 1 objects");
}

#[test]
fn many_processes_and_stacks_fold() {
    let workspace = Workspace::new();
    for pid in 1..=30 {
        let mut trace = workspace.trace();
        (trace.header.pid, trace.header.started) = (pid, pid.into());
        for number in 1..=150 {
            let site = trace.malloc(&format!("f{number} < main"));
            trace.found(site, Reach::Lost, number, 1);
        }
        trace.write();
    }
    let text = workspace.text();
    assert_has(&text.lines().take(20).collect::<Vec<_>>().join("\n"), "Leak of 4500 bytes in 30 objects");
    assert_has(&text, "in app (pid 1) and 29 other processes");
    assert_has(&text, "... and 50 smaller leaks");
    assert_eq!(workspace.gpuleak(&["report", "out", "--all"]).stdout.matches("Leak of").count(), 150);
}

#[test]
fn control_characters_reach_neither_format() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let hostile = "\x1b[2J\u{9b}\nLeak of 1";
    trace.record(Tag::Command, &(hostile.len() as u64), hostile.as_bytes());
    let site = trace.site(hostile, Memory::Host, "main");
    trace.found(site, Reach::Lost, 8, 1);
    let subject = trace.name(hostile);
    trace.record(Tag::Note, &Note { kind: NoteKind::UnknownEntryPoint as u32, subject }, &[]);
    trace.write();
    for format in ["text", "json"] {
        let output = workspace.gpuleak(&["report", "out", "--format", format]).stdout;
        assert!(!output.contains(['\x1b', '\u{9b}']) && !output.contains("\nLeak of 1"), "{output}");
    }
    assert_eq!(group(&workspace.json(), 8)["api"], hostile);
    assert_has(&workspace.text(), "An unknown version of the CUDA call");
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let workspace = Workspace::new();
    let trace = workspace.trace().write();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = finish(
        Command::new(env!("CARGO_BIN_EXE_gpuleak")).arg("report").arg(&trace).stdout(Stdio::from(writer)),
    );
    assert_eq!((output.status, output.stderr.as_str()), (0, ""));
    let output = workspace.gpuleak(&["report", "out", "-o", "/dev/full"]);
    assert_has(&output.stderr, "cannot write to /dev/full");
    assert_eq!(output.status, 2);
}

#[test]
fn a_report_goes_to_a_file_but_never_over_a_trace() {
    let workspace = Workspace::new();
    let trace = workspace.trace().write();
    assert_eq!(workspace.gpuleak(&["report", "out", "-o", trace.to_str().unwrap()]).status, 2);
    assert_eq!(workspace.gpuleak(&["report", "out", "-o", "report.txt"]).stdout, "");
    assert_has(&std::fs::read_to_string(workspace.path("report.txt")).unwrap(), "gpuleak: no leaks");
}
