//! Handles, libraries' objects, the device table and running out of memory.

use gpuleak_format::*;
use serde_json::json;
use zerocopy::FromZeros;

use super::workspace::*;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

#[test]
fn a_static_runtime_gives_the_api_and_leaves_the_text() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let site = trace.site("cuMemAlloc_v2", Memory::Device, "__cudart601 < ? < cudaMalloc < fit < main");
    let direct = trace.site("cuMemAlloc_v2", Memory::Device, "cudaBuffer < main");
    let code = trace.site("cuLibraryLoadData", Memory::Handle, "__cudart12 < cudaMalloc < fit < main");
    trace.found(site, Reach::Lost, 4096, 1);
    trace.found(direct, Reach::Lost, 512, 1);
    trace.found(code, Reach::Lost, 0, 1);
    trace.write();
    let report = workspace.json();
    let lost = group(&report, 4096);
    assert_eq!(json!([lost["api"], lost["device"], lost["context"]]), json!(["cudaMalloc", 1, 2]));
    assert_eq!(functions(lost).len(), 5);
    assert_eq!(group(&report, 512)["api"], "cuMemAlloc_v2");
    assert_eq!([&group(&report, 0)["api"], &group(&report, 0)["verdict"]], ["cuLibraryLoadData", "runtime"]);
    assert_has(&workspace.text(), "4096 bytes in 1 objects allocated from:\n\t@ 100010035 fit");
}

#[test]
fn the_shims_flags_decide_before_the_frames() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let cases = [
        (Site::DRIVER, Reach::Exempt, "runtime"),
        (Site::PRIMARY_CONTEXT, Reach::Lost, "runtime"),
        (Site::GRAPH, Reach::Lost, "reachable"),
        (Site::UNSEARCHABLE, Reach::Exempt, "reachable"),
        (Site::VIEW, Reach::Lost, "lost"),
        (Site::IN_CALL, Reach::Lost, ""),
        (Site::GAUGE, Reach::Lost, ""),
    ];
    for (bytes, (flags, reach, _)) in (1..).zip(cases) {
        let stack = trace.stack(&format!("f{bytes}"));
        let site = trace.site_at(stack, "cuCall", Memory::Pinned, flags);
        trace.found(site, reach, bytes, 1);
    }
    trace.write();
    let report = workspace.json();
    assert_eq!(groups(&report).len(), 5);
    for (bytes, (_, _, verdict)) in (1..=5).zip(cases) {
        assert_eq!(group(&report, bytes)["verdict"], verdict);
    }
    assert_has(&workspace.text(), "gpuleak: 1 leak, 5 B in views");
}

#[test]
fn what_was_lost_before_a_reset_adds_to_what_is_lost_at_exit() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let site = trace.site("cudaMalloc", Memory::Device, "lose < main");
    trace.found(site, Reach::Lost, 5000, 5);
    trace.scan(ScanKind::Teardown);
    trace.found(site, Reach::Lost, 1000, 1);
    trace.write();
    assert_eq!(group(&workspace.json(), 6000)["objects"], 6);
}

#[test]
fn a_leaked_library_object_is_one_finding() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let create = "libcublas.so.12!cublasCreate_v2 < request < main";
    let (root, once) = (trace.malloc(create), trace.malloc(&format!("libcublas.so.12!table < {create}")));
    let workspace_memory =
        trace.site("cuMemAlloc_v2", Memory::Device, &format!("libcublas.so.12!? < {create}"));
    let event = trace.site("cuEventCreate", Memory::Handle, &format!("libcublas.so.12!? < {create}"));
    let later = trace.malloc("libcublas.so.12!cublasSgemm_v2 < compute < main");
    trace.found(root, Reach::Lost, 20 * 1024, 20);
    trace.found(once, Reach::Lost, 777, 1);
    trace.held_by(workspace_memory, root, 20 * 64 * MIB, 60);
    trace.held_by(event, root, 0, 360);
    trace.held_by(later, root, 20 * 8, 20);
    trace.record(Tag::Cost, &Cost { site: event.into(), calls: 720, bytes: 720 * 1024 }, &[]);
    trace.write();
    let report = workspace.json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!([20 * 1024, 20 * 64 * MIB, 0, 160].map(|bytes| &group(&report, bytes)["finding"]), [0; 4]);
    assert_eq!(group(&report, 0)["cost"], 360 * 1024);
    assert_eq!(group(&report, 777)["verdict"], "runtime");
    let text = workspace.text();
    assert_eq!(text.matches("Leak of").count(), 1);
    assert_has(&text, "in 20 objects allocated from:\n\t@ 200010005 request");
    assert_has(&text, "lost: 20 cublasCreate, 1.3 GiB");
    assert_has(&text, "360 handles from cuEventCreate on GPU 1, taking 360.0 KiB on the card");
}

#[test]
fn a_leak_of_handles_is_headed_by_its_count() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    for (function, handles) in [("record", 12), ("wait", 3)] {
        let site = trace.site("cuEventCreate", Memory::Handle, &format!("{function} < main"));
        trace.found(site, Reach::Lost, 0, handles);
    }
    trace.write();
    for (format, words) in [
        ("text", "gpuleak: 2 leaks, 15 handles: "),
        ("text", "12 handles  lost     handle  record"),
        ("text", "Leak of 0 bytes in 12 objects allocated from:"),
        ("junit", "lost: 12 handles (handle) at record"),
        ("sarif", "Leak of 12 handles allocated from record"),
        ("markdown", "**15 handles leaked**"),
        ("html", "15 handles leaked"),
        ("folded", "main;record 12\n"),
        ("json", "\"handles\":12"),
    ] {
        let output = workspace.gpuleak(&["report", "out", "--format", format]).stdout;
        assert_has(&output, words);
        assert!(!output.contains(" 0 B") && !output.contains(">0 B"), "{output}");
    }
}

#[test]
fn the_first_line_says_out_of_memory_unless_the_program_went_on() {
    for (recovered, status, says) in [(0, 1, true), (0, 0, false), (1, 1, false)] {
        let workspace = Workspace::new();
        let mut trace = workspace.trace();
        trace.header.status = status;
        let (kind, site) =
            (FailureKind::OutOfMemory as u32, trace.site("cudaMalloc", Memory::Device, "main"));
        trace.record(
            Tag::Failure,
            &Failure { kind, site, calls: 1, recovered, ..Failure::new_zeroed() },
            &[],
        );
        trace.write();
        assert_eq!(workspace.text().starts_with("gpuleak: no leaks, out of memory: "), says);
        assert_eq!(workspace.json()["out_of_memory"], says);
    }
}

#[test]
fn a_plugin_belongs_to_its_engine_only_while_the_engine_points_to_it() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let engine = trace.malloc("libnvinfer.so.10!? < load < main");
    let [kept, dropped] = ["initialize", "clone"]
        .map(|name| trace.malloc(&format!("{name} < libnvinfer.so.10!? < load < main")));
    trace.found(engine, Reach::Lost, 300, 3);
    trace.held_by(kept, engine, 30, 3);
    trace.found(dropped, Reach::Lost, 3, 3);
    trace.write();
    let report = workspace.json();
    assert_eq!([300, 30, 3].map(|bytes| &group(&report, bytes)["finding"]), [0, 0, 1]);
    assert_eq!(report["findings"][0]["object"], "TensorRT object");
}

#[test]
fn the_device_table_adds_up_and_admits_what_it_does_not_know() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let device = Device {
        source: Source::Nvml as u32,
        used: 900,
        traced: 200,
        contexts: 500,
        code: 100,
        handles: 40,
        rounding: 10,
        ..Device::new_zeroed()
    };
    trace.record(Tag::Device, &device, &[]);
    trace.record(
        Tag::Device,
        &Device { ordinal: 1, source: Source::Driver as u32, used: 800, ..device },
        &[],
    );
    trace.record(Tag::Device, &Device { ordinal: 2, contexts: UNKNOWN, used: UNKNOWN, ..device }, &[]);
    trace.write();
    let report = workspace.json();
    let rows = [0, 1, 2].map(|index| {
        ["used", "traced", "driver", "unexplained"].map(|key| &report["processes"][0]["devices"][index][key])
    });
    assert_eq!(json!(rows), json!([[900, 200, 650, 50], [800, 200, 650, -50], [null, 200, null, null]]));
    for part in ["used on the whole card", "-50 B", "add up to more than was used", "unknown"] {
        assert_has(&workspace.text(), part);
    }
}

#[test]
fn a_shortage_names_its_cause_and_the_holders() {
    for (requested, free, own, cause) in [
        (1024 * GIB, 79 * GIB, GIB, json!("impossible")),
        (2 * GIB, GIB, 70 * GIB, json!("this-process")),
        (2 * GIB, GIB, 3 * GIB, json!("other-processes")),
        (2 * GIB, 40 * GIB, 3 * GIB, json!("limit")),
        (2 * GIB, GIB, UNKNOWN, json!(null)),
    ] {
        let workspace = Workspace::new();
        let mut trace = workspace.trace();
        let [site, holder] = ["ask", "hoard"].map(|name| trace.site("cudaMalloc", Memory::Device, name));
        trace.failure(FailureKind::OutOfMemory, site, 0, 1, requested);
        let mut shortage =
            Shortage { site: site.into(), requested, total: 80 * GIB, free, own, ..Shortage::new_zeroed() };
        shortage.holders[0] = Amount { site: holder.into(), bytes: GIB, objects: 4 };
        trace.record(Tag::Shortage, &shortage, &[]);
        trace.write();
        let report = workspace.json();
        let failure = &report["processes"][0]["failures"][0];
        assert_eq!((&failure["cause"], &failure["free"]), (&cause, &json!(free)));
        assert_has(
            &workspace.text(),
            "1.0 GiB of device memory in 4 blocks from cudaMalloc on GPU 1\n      at hoard",
        );
    }
}

#[test]
fn a_refused_free_has_its_error_and_a_recovery_is_shown_as_one() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let (site, error) = (trace.site("cudaFree", Memory::Device, "main"), trace.name("cudaErrorInvalidValue"));
    let failure =
        Failure { kind: FailureKind::FailedFree as u32, site, error, calls: 2, ..Failure::new_zeroed() };
    trace.record(Tag::Failure, &failure, &[]);
    trace.record(
        Tag::Failure,
        &Failure { kind: FailureKind::OutOfMemory as u32, recovered: 2, ..failure },
        &[],
    );
    trace.write();
    assert_has(
        &workspace.text(),
        "Failed free: cudaFree was refused, and freed nothing (cudaErrorInvalidValue)",
    );
    assert_has(&workspace.text(), "Out of memory, and recovered");
}
