//! Jobs under the real launchers, with all ranks on this machine.

use std::path::Path;
use std::process::Command;

use gpuleak_tests::{Ended, Program, Traced, finish, gpuleak, programs, release, shim};
use serde_json::{Value, json};

/// They allow root and more ranks than cores, and keep the ranks to loopback and shared memory.
const LOCAL: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ("HYDRA_IFACE", "lo"),
    ("UCX_TLS", "self,sm"),
];

fn shell(folder: &Path, script: &str) -> Ended {
    let path = format!("{}:{}", release().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(folder).envs(LOCAL).env("PATH", path).env("SHIM", shim());
    finish(&mut shell)
}

fn json_of(folder: &Path) -> Value {
    serde_json::from_str(&finish(gpuleak().args(["report", "--format", "json"]).arg(folder)).stdout).unwrap()
}

#[test]
#[cfg_attr(lacks = "openmpi", ignore = "needs Open MPI")]
fn open_mpi() {
    mpi("openmpi", "-x LD_PRELOAD=$SHIM -x GPULEAK_OUT=preloaded");
}

#[test]
#[cfg_attr(lacks = "mpich", ignore = "needs MPICH")]
fn mpich() {
    mpi("mpich", "-genv LD_PRELOAD $SHIM -genv GPULEAK_OUT preloaded");
}

/// Debian gives each MPI's programs a suffix.
fn mpi(suffix: &str, preload: &str) {
    let (mpirun, folder) = (format!("mpirun.{suffix} -n 4"), tempfile::tempdir().unwrap());
    let folder = folder.path();
    let mut compile = Command::new(format!("mpicc.{suffix}"));
    let built = finish(
        compile.args(["-g", "-O1", "-o", "app"]).arg(programs().join("ranks/_mpi.c")).current_dir(folder),
    );
    assert!(built.status.success(), "{built:?}");

    for (script, status, text) in [
        (format!("gpuleak check -o clean -- {mpirun} ./app"), 0, "no leaks: ./app (4 ranks)"),
        (format!("gpuleak check -o outside -- {mpirun} ./app leak"), 1, "Rank 2 differs: only it leaks"),
        (format!("{mpirun} gpuleak check -o each -- ./app"), 0, "no leaks: ./app (rank 3 of 4)"),
        (format!("{mpirun} gpuleak run -o inside -- ./app leak"), 0, "in 10 blocks from calloc"),
        (format!("{mpirun} {preload} ./app leak"), 0, "read it with: gpuleak report"),
        (format!("gpuleak check -o killed -- {mpirun} ./app kill"), 4, "no check for lost blocks"),
    ] {
        let ended = shell(folder, &script);
        assert_eq!(ended.status.code(), Some(status), "{script}: {ended:?}");
        assert!(ended.stderr.contains(text), "{script}: {ended:?}");
    }
    assert_eq!(shell(folder, "gpuleak check each").status.code(), Some(0));
    for way in ["outside", "inside", "preloaded"] {
        let text = shell(folder, &format!("gpuleak report {way}")).stdout;
        let first =
            "gpuleak: 1 leak, 10.0 KiB: ./app (4 ranks)\n  Rank 2 differs: only it leaks 10.0 KiB at step";
        assert!(text.starts_with(first), "{way}: {text}");
        let report = json_of(&folder.join(way));
        assert_eq!(
            report["findings"][0]["ranks"],
            json!([{"rank": 2, "bytes": 10240, "objects": 10}]),
            "{way}"
        );
        assert_eq!(report["jobs"][0]["ranks"], json!([0, 1, 2, 3]), "{way}");
    }
    let untraced = shell(folder, "rm clean/*.rank*; gpuleak check clean");
    assert_eq!(untraced.status.code(), Some(3), "{untraced:?}");
    assert!(untraced.stderr.contains(&format!("No rank that mpirun.{suffix}")), "{untraced:?}");
}

#[test]
#[cfg_attr(lacks = "torchrun", ignore = "needs torchrun")]
fn torchrun() {
    let program = Program::from_file("ranks/_rank.c");
    let launch = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python";
    let script = format!("gpuleak check -- {launch} sh -c 'exec ./program $([ $RANK = 1 ] && echo lose=64)'");
    let ended = shell(program.folder(), &script);
    assert_eq!(ended.status.code(), Some(1), "{ended:?}");
    assert!(ended.stderr.contains("1 leak, 64 B: ./program (2 ranks)\n  Rank 1 differs"), "{ended:?}");
}

/// Each is pid 1 of a namespace of its own, and two have each rank, as in two jobs.
#[test]
#[cfg_attr(lacks = "namespaces", ignore = "needs permission to unshare")]
fn ranks_with_one_pid_and_host_name() {
    const UNSHARE: &str = "unshare --user --map-root-user --pid --uts --fork --mount-proc";
    let program = Program::from_file("ranks/_rank.c");
    let rank = format!("{UNSHARE} sh -c 'hostname node; LD_PRELOAD=$0 exec ./program lose=8' $1");
    let script = format!(
        "for job in 1 2; do for r in 0 1 2 3 4 5 6 7; do \
         SLURM_JOB_ID=$job SLURM_STEP_ID=0 SLURM_PROCID=$r SLURM_NTASKS=8 {rank} & done; done; wait"
    );
    let traced = Traced::record(
        Command::new("sh").args(["-c", &script, "sh"]).arg(shim()).current_dir(program.folder()),
    );
    let report = traced.json();
    let processes = report["processes"].as_array().unwrap();
    assert_eq!(processes.len(), 16, "{:?}", traced.ended);
    assert!(
        processes.iter().all(|each| each["pid"] == 1 && each["host"] == "node" && each["ended"] == "exit")
    );
    assert_eq!((&report["reasons"], &report["findings"][0]["objects"]), (&json!([]), &json!(16)));
    assert_eq!(report["jobs"].as_array().unwrap().len(), 2);

    // The main program is pid 1, and so is its child.
    let nested =
        format!("{UNSHARE} env LD_PRELOAD=$SHIM GPULEAK_OUT=nested sh -c '{UNSHARE} ./program; true'");
    assert!(shell(program.folder(), &nested).status.success());
    let report = json_of(&program.folder().join("nested"));
    let child = report["processes"].as_array().unwrap().iter().find(|each| each["command"][0] == "./program");
    assert_eq!(child.map(|child| (&child["pid"], &child["main"])), Some((&json!(1), &json!(false))));
}
