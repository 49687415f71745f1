//! A passing report is short, and hides no memory.

use gpuleak_format::*;
use zerocopy::FromZeros;

use super::workspace::*;

const MIB: u64 = 1 << 20;

/// A main program and 199 workers, each with a GPU, a note of its own and eight lines that hold memory.
/// Every second worker was killed.
fn service(leaks: bool) -> Workspace {
    let workspace = Workspace::new();
    for pid in 1..=200 {
        let killed = pid % 2 == 0;
        let mut trace = if killed { workspace.trace().killed() } else { workspace.trace() };
        (trace.header.pid, trace.header.started) = (pid, pid.into());
        trace.header.flags = if pid == 1 { Header::MAIN } else { 0 };
        let [lost, batch] = ["lose < main", "batch < serve < main"].map(|stack| trace.malloc(stack));
        for number in 1..=8 {
            let site = trace.malloc(&format!("libc.so.6!strdup < libtorch.so!empty < load{number} < main"));
            if killed {
                trace.tally(site, number as i64, 1);
            } else {
                trace.found(site, Reach::Reachable, number * MIB, 1);
            }
        }
        if killed {
            trace.tally(batch, 1024, 1);
        } else if leaks {
            trace.found(lost, Reach::Lost, 8, 1);
        }
        let device = Device { source: Source::Nvml as u32, used: 900, traced: 200, ..Device::new_zeroed() };
        trace.record(Tag::Device, &device, &[]);
        let subject = trace.name(&format!("cuCall{pid}"));
        trace.record(Tag::Note, &Note { kind: NoteKind::UnknownEntryPoint as u32, subject }, &[]);
        trace.write();
    }
    workspace
}

#[test]
fn a_clean_run_of_many_processes_fits_one_screen() {
    let workspace = service(false);
    let text = workspace.text();
    assert!(text.lines().count() <= 40, "{text}");
    assert!(
        text.starts_with("gpuleak: no leaks: ./app (pid 1) and 199 other processes; 3.5 GiB still held\n")
    );
    assert_has(&text, "The largest holders:\n   800.0 MiB  reachable host    load8 app+");
    assert_has(&text, "that were killed:\n   100.0 KiB  unknown   host    batch app+0x10025 < serve app+");
    assert_has(&text, "used by this process 900 B, traced 200 B");
    for format in ["text", "markdown", "html", "junit"] {
        let output = workspace.gpuleak(&["report", "out", "--format", format]).stdout;
        assert!(!output.contains("may be a leak"), "{format}");
        assert!(output.contains("3.5 GiB still held") && output.contains("load8"), "{format}");
    }
    let all = workspace.gpuleak(&["report", "out", "--all"]).stdout;
    assert_eq!([all.matches("\nOutstanding: ").count(), all.matches("\nGPU 0").count()], [1700, 200]);
}

#[test]
fn many_processes_do_not_bury_a_leak() {
    let text = service(true).text();
    assert!(text.lines().count() <= 40, "{text}");
    assert_has(&text, "Leak of 800 bytes in 100 objects");
    assert_has(&text, "no check for lost blocks:\n   100.0 KiB  unknown   host    batch");
}
