//! Parallel jobs, by their launchers' variables. `launchers.rs` has the real launchers.

use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::sync::LazyLock;

use gpuleak_format::Header;
use gpuleak_tests::{Ended, Program, finish, gpuleak, release, shim};
use serde_json::{Value, json};
use tempfile::TempDir;

const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=$n PMIX_NAMESPACE=secret-name";
const PMI: &str = "PMI_RANK=$r PMI_SIZE=$n";
const SLURM: &str = "SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=$n SLURM_NTASKS=99 SLURM_JOB_ID=81 SLURM_STEP_ID=3";
const TORCHRUN: &str = "RANK=$r WORLD_SIZE=$n TORCHELASTIC_RUN_ID=secret-name";

/// A folder that has `program`, and records into `out`.
struct Place(TempDir);

impl Place {
    fn new() -> Place {
        static BYTES: LazyLock<Vec<u8>> =
            LazyLock::new(|| std::fs::read(Program::from_file("ranks/_rank.c").path()).unwrap());
        let place = Place(tempfile::tempdir().unwrap());
        std::fs::write(place.0.path().join("built"), &*BYTES).unwrap();
        // A file that this process wrote may still be open in a child that another test is starting.
        place.shell("install built program");
        place
    }

    /// `$TRACE` preloads the shim.
    fn shell(&self, script: &str) -> Ended {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script]).current_dir(self.0.path()).env("GPULEAK_OUT", "out");
        shell.env("PATH", format!("{}:{}", release().display(), std::env::var("PATH").unwrap()));
        finish(shell.env("TRACE", format!("env LD_PRELOAD={}", shim().display())))
    }

    /// Runs `n` ranks. `cases` are those of a `case` on the rank, and set the program's `arguments`.
    fn job(&self, variables: &str, n: u32, cases: &str) -> Ended {
        self.shell(&format!(
            "n={n}; for r in $(seq 0 $((n - 1))); do arguments=; case $r in {cases} esac; \
             {variables} $TRACE ./program $arguments & done; wait"
        ))
    }

    fn check(&self, options: &str) -> (i32, String) {
        let ended = self.shell(&format!("gpuleak check out {options}"));
        (ended.status.code().unwrap(), ended.stdout + &ended.stderr)
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.shell("gpuleak report out --format json").stdout).unwrap()
    }
}

#[track_caller]
fn assert_says((status, text): (i32, String), wanted: i32, parts: &[&str]) {
    assert_eq!(status, wanted, "{text}");
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn each_launchers_ranks_are_one_run_with_their_children() {
    let other = "RANK=$r WORLD_SIZE=$n";
    for (variables, name) in
        [(OPEN_MPI, "open-mpi"), (PMI, "pmi"), (SLURM, "slurm"), (TORCHRUN, "torchrun"), (other, "other")]
    {
        let place = Place::new();
        let ended = place.job(variables, 4, "2) arguments=fork;;");
        assert_eq!(ended.stderr.lines().count(), 1, "{ended:?}");
        let (status, text) = place.check("");
        assert!(!text.contains("runs together"), "{text}");
        assert_says(
            (status, text),
            1,
            &["(4 ranks", "\n  Rank 2 differs: only it leaks 77 B at lose_in_child"],
        );
        let outlier = json!({
            "ranks": [2], "kind": "only-leaks", "findings": [0], "memory": null, "amount": 77, "median": 0, "unit": "bytes"
        });
        let id = (name == "slurm").then_some("81.3");
        let job = json!({"launcher": name, "id": id, "size": 4, "ranks": [0, 1, 2, 3], "missing": [], "outliers": [outlier]});
        assert_eq!(place.json()["jobs"], json!([job]));
        assert!(!place.shell("grep -r secret-name out").status.success());
    }
}

#[test]
fn many_ranks_fit_the_first_screen() {
    let place = Place::new();
    let cases = "200) arguments=lose=90000;; 9) arguments='lose=100 hold=50000000';; *[05]) ;; *) arguments=lose=100;;";
    place.job(SLURM, 256, cases);
    let (status, text) = place.check("");
    assert!(text.lines().count() < 30 && text.lines().all(|line| line.len() < 160), "{text}");
    let parts = [
        "gpuleak: 1 leak",
        "(256 ranks, Slurm job 81.3)",
        "Rank 200 differs: it leaks 87.9 KiB, and the median rank 100 B, at lose",
        "Rank 9 differs: it holds 47.7 MiB of host memory, and the median rank 0 B",
        "in ranks 1-4, 6-9, 11-14, 16-19, 21-24, 26-29 and 181 more",
        "by rank: least 100 B, median 100 B, most 87.9 KiB (rank 200)",
    ];
    assert_says((status, text), 1, &parts);
}

#[test]
fn a_leak_that_all_have_singles_none_out_though_each_has_its_own_copy_of_the_program() {
    let place = Place::new();
    place.shell(&format!(
        "n=3; for r in 0 1 2; do mkdir $r; strip program -o $r/program; {PMI} $TRACE $r/program lose=10$r; done"
    ));
    let (status, text) = place.check("");
    assert!(!text.contains("differ"), "{text}");
    assert_says((status, text), 1, &["gpuleak: 1 leak", "in ranks 0-2"]);
}

#[test]
fn a_missing_killed_or_failed_rank_is_no_pass() {
    let place = Place::new();
    place.job(OPEN_MPI, 6, "1|2) continue;; 4) arguments=die;;");
    let parts = ["(4 of 6 ranks)", "There is no trace of ranks 1-2 of 6.", "program (rank 4, pid"];
    assert_says(place.check(""), 3, &parts);
    assert_eq!(place.json()["jobs"][0]["missing"], json!([1, 2]));
    assert_says(place.check("--rank 0,3"), 0, &["(ranks 0, 3 of 6)"]);
    assert_says(place.check("--rank 0-1"), 3, &["There is no trace of rank 1 of 6."]);
    assert_says(place.check("--rank 9"), 3, &["holds no trace of rank 9"]);
    assert_says(place.check("--rank 3-1"), 2, &["0-3,7"]);

    // The wrapper is the rank, and its status is all that shows its child's death.
    let wrapped = format!(
        "n=2; for r in 0 1; do {PMI} gpuleak run -- sh -c './program $0; exit $?' $([ $r = 1 ] && echo die); done"
    );
    place.shell(&format!("rm -r out; {wrapped}"));
    assert_says(place.check(""), 4, &["sh (rank 1, pid"]);
}

#[test]
fn jobs_without_ids_are_told_apart_and_picked_whole() {
    let place = Place::new();
    place.job(PMI, 3, "1) arguments=lose=5;;");
    place.job(PMI, 3, "");
    let (status, text) = place.check("");
    let latest = text.split("--run ").nth(1).unwrap()[..16].to_owned();
    assert_says((status, text), 1, &["These are 2 runs together."]);
    assert_says(place.check(&format!("--run {latest}")), 0, &["(3 ranks)"]);
    place.shell("gpuleak pack out -o packed && rm -r out && mv packed out");
    assert_says(place.check(&format!("--run {latest}")), 0, &["(3 ranks)"]);
    assert_says(place.check(&format!("--run {latest} --rank 1")), 0, &["(rank 1 of 3)"]);
}

#[test]
fn a_command_answers_only_for_the_ranks_that_it_ran() {
    let place = Place::new();
    let says = |script: &str| {
        let ended = place.shell(script);
        (ended.status.code().unwrap(), ended.stderr)
    };
    assert_says(says(&format!("r=1 n=4; {SLURM} gpuleak check -- ./program")), 0, &["(rank 1 of 4"]);
    assert_says(
        says(&format!("r=2 n=4; {SLURM} GPULEAK_REPORT=1 $TRACE ./program")),
        0,
        &["no leaks: ./program (rank 2 of 4"],
    );
    // The second of two machines, each with a torchrun that srun started.
    let node = |ranks: &str| {
        let worker = format!("{TORCHRUN} LOCAL_RANK=$((r - 2)) LOCAL_WORLD_SIZE=2 ./program");
        says(&format!("r=1 n=2; {SLURM} gpuleak check -- sh -c 'n=4; for r in {ranks}; do {worker}; done'"))
    };
    assert_says(node("2 3"), 0, &["(ranks 2-3 of 4)"]);
    assert_says(node("3"), 3, &["There is no trace of rank 2 of 4."]);
}

#[test]
fn variables_that_no_launcher_gave_a_rank_make_no_job() {
    let batch = "SLURM_JOB_ID=5 SLURM_PROCID=0 SLURM_NTASKS=8";
    for command in [
        format!("{batch} $TRACE ./program"),
        format!("{batch} SLURM_STEP_ID=4294967290 $TRACE ./program"),
        format!("r=0 n=1; {SLURM} $TRACE ./program"),
        "RANK=4 WORLD_SIZE=4 $TRACE ./program".into(),
        "RANK=captain WORLD_SIZE=99999999999 $TRACE ./program".into(),
        "$TRACE sh -c 'export RANK=0 WORLD_SIZE=8; ./program; ./program; true'".into(),
    ] {
        let place = Place::new();
        place.shell(&command);
        assert_says(place.check(""), 0, &["(pid "]);
        assert_eq!(place.json()["jobs"], json!([]), "{command}");
    }
}

#[test]
fn another_machines_process_is_not_judged_by_this_ones_pids() {
    let program = Program::from_file("ranks/_rank.c");
    let mut child =
        program.preloaded().arg("wait").stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let trace = program.folder().join(format!("gpuleak-out/program.{}.0.gpuleak", child.id()));
    while !trace.exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let ended = || {
        let report = finish(gpuleak().args(["report", "--format", "json"]).arg(&trace));
        serde_json::from_str::<Value>(&report.stdout).unwrap()["processes"][0]["ended"].take()
    };
    assert_eq!(ended(), "running");
    // Its host's name, its namespace's number, its pid and its start are all those of a process here.
    let file = std::fs::File::options().write(true).open(&trace).unwrap();
    file.write_all_at(&[7; 8], offset_of!(Header, boot) as u64).unwrap();
    assert_eq!(ended(), "unknown");
    child.wait().unwrap();
}
