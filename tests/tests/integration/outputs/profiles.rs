//! pprof and folded stacks.

use std::fs::File;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use gpuleak_tests::{finish, gpuleak};

use super::readers::{flame_graph, pprof};
use super::runs;

#[test]
#[cfg_attr(lacks = "go", ignore = "needs Go")]
fn pprof_has_the_reports_totals() {
    let written = runs::gpu();
    let report = written.json("json");
    let groups = report["processes"][0]["groups"].as_array().unwrap();
    let sum = |field: &str, key: &str, value: &str| -> u64 {
        let wanted = groups.iter().filter(|group| key.is_empty() || group[key] == value);
        wanted.map(|group| group[field].as_u64().unwrap_or(0)).sum()
    };
    for (options, total) in [
        ("-unit=B", "8388608B".into()),
        ("-sample_index=leaked_objects", "2".into()),
        ("-unit=B -inuse_space", format!("{}B", sum("bytes", "", ""))),
        ("-inuse_objects", sum("objects", "", "").to_string()),
        ("-unit=B -sample_index=handle_cost", format!("{}B", sum("cost", "", ""))),
        ("-unit=B -inuse_space -tagfocus=verdict=pool", format!("{}B", sum("bytes", "verdict", "pool"))),
        ("-unit=B -inuse_space -tagfocus=memory=host", format!("{}B", sum("bytes", "memory", "host"))),
    ] {
        let options: Vec<_> = ["-top", "-nodefraction=0"].into_iter().chain(options.split(' ')).collect();
        let top = pprof(&options, &written.path("pprof"));
        assert!(top.contains(&format!("accounting for {total},")), "{options:?} is not {total}: {top}");
    }
    let top = pprof(&["-top", "-lines"], &written.path("pprof"));
    let first = top.lines().skip_while(|line| !line.contains("flat%")).nth(1).unwrap();
    assert!(
        top.contains("gpuleak: 2 leaks") && first.contains(" attend ") && first.ends_with("model.cu:6"),
        "{top}"
    );
}

#[test]
fn pprof_is_not_written_to_a_terminal() {
    let traced = runs::host().trace(&[]);
    let (mut outer, mut inner) = (0, 0);
    // SAFETY: both pointers are to live integers, and the others may be null.
    assert_eq!(unsafe { libc::openpty(&mut outer, &mut inner, null_mut(), null(), null()) }, 0);
    // SAFETY: `openpty` has just opened both, and nothing else owns them.
    let (_outer, inner) = unsafe { (OwnedFd::from_raw_fd(outer), File::from_raw_fd(inner)) };
    for options in [&[][..], &["-o", "/dev/stdout"]] {
        let mut report = gpuleak();
        report.args(["report", "--format", "pprof"]).args(options).arg(traced.folder());
        let ended = report.stdout(inner.try_clone().unwrap()).output().unwrap();
        assert!(
            ended.status.code() == Some(2) && String::from_utf8_lossy(&ended.stderr).contains("terminal"),
            "{ended:?}"
        );
    }
    let piped = gpuleak().args(["report", "--format", "pprof"]).arg(traced.folder()).output().unwrap();
    assert!(piped.status.success() && piped.stdout.starts_with(b"\x1f\x8b"));
}

#[test]
#[cfg_attr(lacks = "flamegraph", ignore = "needs flamegraph.pl")]
fn folded_stacks_make_a_flame_graph() {
    let program = runs::host();
    let clean = program.trace(&["clean"]);
    let fold =
        |all: &[&str]| finish(gpuleak().args(["report", "--format", "folded"]).args(all).arg(clean.folder()));
    let (leaks, all) = (fold(&[]), fold(&["--all"]));
    assert!(leaks.stdout.is_empty() && leaks.stderr.contains("no leaks"), "{leaks:?}");
    assert!(
        all.stdout
            .lines()
            .any(|line| line.starts_with("reachable;host;") && line.ends_with(";main;keep 500"))
    );

    let svg = flame_graph(&runs::gpu().path("folded"));
    assert!(svg.contains("all (8,388,608 samples") && svg.contains("attend (6,291,456 samples"), "{svg}");
}
