//! What counts as a runtime's one-time memory, and what stays the user's.

use gpuleak_format::Reach;

use super::workspace::*;

const LOADER: &str = "ld-linux-x86-64.so.2!?";
const SCRIPT: &str = "python3.11!? < python3.11!_PyEval_EvalFrameDefault < python3.11!Py_RunMain";
const IMPORT: &str =
    "python3.11!? < python3.11!_PyEval_EvalFrameDefault < python3.11!PyImport_ImportModuleLevelObject";

/// Checks the verdict of one lost block from each stack.
#[track_caller]
fn assert_verdicts(verdict: &str, stacks: &[String]) {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    for (bytes, stack) in (1..).zip(stacks) {
        let site = trace.malloc(stack);
        trace.found(site, Reach::Lost, bytes, 1);
    }
    trace.write();
    let report = workspace.json();
    for (bytes, stack) in (1..).zip(stacks) {
        assert_eq!(group(&report, bytes)["verdict"], verdict, "{stack}");
    }
}

#[test]
fn start_up_and_one_time_state_are_runtime() {
    assert_verdicts(
        "runtime",
        &[
            format!("{LOADER} < libc.so.6!pthread_create < main"),
            format!("libstdc++.so.6!? < {LOADER}"),
            format!("libphi_core.so!? < {LOADER}"),
            format!("libc.so.6!strdup < site-packages/x/libx.so!init < {LOADER} < libc.so.6!dlopen < main"),
            "libc.so.6!_IO_file_doallocate < libc.so.6!puts < main".into(),
            "libc.so.6!? < libc.so.6!setlocale < main".into(),
            "libgomp.so.1!? < libgomp.so.1!GOMP_parallel < main".into(),
            "bash!xmalloc < bash!make_while_command < bash!main".into(),
            "libcudnn.so.9!? < libc.so.6!__pthread_once_slow < libcudnn.so.9!cudnnGetVersion < main".into(),
            "python3.11!? < python3.11!Py_InitializeFromConfig < main".into(),
            "python3.12!PyUnicode_New < python3.12!_PyAST_Compile < python3.12!Py_RunMain < main".into(),
            "libjvm.so!os::malloc < libjvm.so!JNI_CreateJavaVM < main".into(),
            format!("site-packages/x/ext.so!PyInit_ext < {IMPORT}"),
            format!("python3.11!PyType_FromSpec < mine.so!PyInit_mine < {IMPORT}"),
            format!("mine.so!pybind11::cpp_function::initialize_generic < mine.so!PyInit_mine < {IMPORT}"),
            format!("libtorch_cpu.so!? < {SCRIPT}"),
            format!("site-packages/ext.so!work < {SCRIPT}"),
            "site-packages/libmpi_usempif08.so!? < main".into(),
        ],
    );
}

#[test]
fn the_users_own_blocks_are_lost_wherever_the_call_came_from() {
    assert_verdicts(
        "lost",
        &[
            format!("libmine.so!init < {LOADER}"),
            format!("libc.so.6!strdup < libmine.so!init < {LOADER} < libc.so.6!dlopen < main"),
            "libc.so.6!? < libc.so.6!getaddrinfo < main".into(),
            "libc.so.6!fopen < main".into(),
            "main._omp_fn.0 < libgomp.so.1!GOMP_parallel < main".into(),
            "libgomp.so.1!? < libgomp.so.1!omp_alloc < main".into(),
            "setup < libc.so.6!__pthread_once_slow < main".into(),
            "site-packages/x/libx.so!x_new < main".into(),
            "libpaddle_inference_c.so!PD_ConfigCreate < main".into(),
            format!("mine.so!PyInit_mine < {IMPORT}"),
            format!("python3.11!PyMem_Malloc < mine.so!PyInit_mine < {IMPORT}"),
            format!("python3.11!PyBytes_FromStringAndSize < mine.so!work < {SCRIPT}"),
            format!("python3.11!PyBytes_FromStringAndSize < mine.so!work < {IMPORT}"),
            "libmpi_helpers.so!exchange < main".into(),
            format!("mine.so!pybind11::cpp_function::dispatcher < {SCRIPT}"),
            format!("libcublas.so.12!cublasCreate_v2 < site-packages/mine.so!work < {SCRIPT}"),
            format!("libffi.so.8!? < lib-dynload/_ctypes.so!? < {SCRIPT}"),
            format!("libc.so.6!strdup < libffi.so.8!? < lib-dynload/_ctypes.so!? < {IMPORT}"),
        ],
    );
}

#[test]
fn what_passes_a_rules_bound_is_lost_and_the_rest_is_not() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    for (caller, bytes) in [("a", 1000), ("b", 40 << 20), ("c", 41 << 20)] {
        let site = trace.malloc(&format!("libgomp.so.1!? < {caller} < main"));
        trace.found(site, Reach::Lost, bytes, 1);
    }
    trace.write();
    let report = workspace.json();
    assert_eq!(
        [1000, 40 << 20, 41 << 20].map(|bytes| &group(&report, bytes)["verdict"]),
        ["runtime", "runtime", "lost"]
    );
    assert_eq!(group(&report, 1000)["exemption"], "start-up");
}

#[test]
fn start_up_that_keeps_coming_is_a_leak() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let [recurring, burst, held] = ["a", "b", "c"].map(|caller| {
        trace.malloc(&format!("site-packages/libx.so!init < {LOADER} < libc.so.6!dlopen < {caller}"))
    });
    trace.keeps_adding(recurring);
    trace.keeps_adding(held);
    (1..=20).for_each(|step| trace.sample(burst, step * 1000, step, step));
    let many = trace.malloc(&format!("libtorch_cpu.so!? < {SCRIPT}"));
    trace.found(recurring, Reach::Lost, 1, 20);
    trace.found(burst, Reach::Lost, 2, 20);
    trace.found(held, Reach::Reachable, 3, 20);
    trace.found(many, Reach::Lost, 4, 400);
    trace.write();
    let report = workspace.json();
    assert_eq!(
        [1, 2, 3, 4].map(|bytes| &group(&report, bytes)["verdict"]),
        ["lost", "runtime", "runtime", "lost"]
    );
}

#[test]
fn an_indirect_block_shares_the_fate_of_its_lost_owner() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let (registry, file) =
        (trace.malloc(&format!("libphi.so!? < {LOADER}")), trace.malloc("libc.so.6!fopen < main"));
    let (entry, name) = (trace.malloc("register < main"), trace.malloc("name < register < main"));
    let buffer = trace.malloc("libc.so.6!_IO_file_doallocate < main");
    trace.found(registry, Reach::Lost, 1, 1);
    trace.held_by(entry, registry, 2, 1);
    trace.held_by(name, entry, 3, 1);
    trace.found(file, Reach::Lost, 4, 1);
    trace.held_by(buffer, file, 5, 1);
    trace.write();
    let report = workspace.json();
    let verdicts = [1, 2, 3, 4, 5].map(|bytes| &group(&report, bytes)["verdict"]);
    assert_eq!(verdicts, ["runtime", "runtime", "runtime", "lost", "indirect"]);
}
