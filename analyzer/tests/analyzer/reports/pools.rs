//! Pools that are known by their frames.

use gpuleak_format::*;
use serde_json::json;
use zerocopy::FromZeros;

use super::workspace::*;

const MIB: u64 = 1 << 20;
const REFILL: &str =
    "libphi_core.so!? < libphi_core.so!paddle::memory::detail::BuddyAllocator::RefillPool < main";
const TORCH: &str = "libc10_cuda.so!c10::cuda::DeviceCachingAllocator::alloc_block";

#[test]
fn the_reserve_and_its_bookkeeping_are_pool_even_if_nothing_reaches_them() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let (chunk, node) = (trace.site("posix_memalign", Memory::Host, REFILL), trace.malloc(REFILL));
    let records = trace.malloc("libphi_core.so!paddle::memory::detail::MemoryBlock::Split < main");
    trace.found(chunk, Reach::Lost, 500 * MIB, 1);
    trace.found(node, Reach::Reachable, 56, 1);
    trace.found(records, Reach::Lost, 96, 1);
    trace.write();
    let report = workspace.json();
    assert_eq!(report["result"], "clean");
    for group in groups(&report) {
        assert_eq!([&group["verdict"], &group["pool"]], ["pool", "Paddle buddy allocator"]);
    }
    let pool = &report["processes"][0]["pools"][0];
    assert_eq!(
        json!([pool["reserved"], pool["peak_reserved"], pool["in_use"]]),
        json!([500 * MIB, 500 * MIB, null])
    );
    assert_has(&workspace.text(), "Paddle buddy allocator: 500.0 MiB of host memory reserved");
}

#[test]
fn a_regions_index_is_no_part_of_the_reserve() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    for (api, bytes) in [("operator new", 32 * MIB), ("operator new[]", MIB)] {
        let site = trace.site(api, Memory::Host, "libonnxruntime.so!onnxruntime::BFCArena::Extend < main");
        trace.found(site, Reach::Reachable, bytes, 1);
    }
    trace.write();
    assert_eq!(workspace.json()["processes"][0]["pools"][0]["reserved"], 32 * MIB);
}

#[test]
fn a_callback_beneath_a_pool_allocates_for_the_user() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let callback = trace.site("cudaMalloc", Memory::Device, &format!("on_shortage < {TORCH} < main"));
    let linked_in = trace.malloc("on_refill < paddle::BuddyAllocator::RefillPool < main");
    let own = trace.malloc("paddle::CPUAllocator::Alloc < paddle::BuddyAllocator::RefillPool < main");
    for (bytes, site) in (MIB..).zip([callback, linked_in, own]) {
        trace.found(site, Reach::Lost, bytes, 1);
    }
    trace.write();
    let report = workspace.json();
    assert_eq!([0, 1, 2].map(|extra| &group(&report, MIB + extra)["verdict"]), ["lost", "lost", "pool"]);
}

#[test]
fn a_pool_that_was_emptied_stays_listed_with_its_peak() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let [first, second] =
        ["a", "b"].map(|caller| trace.site("cudaMalloc", Memory::Device, &format!("{TORCH} < {caller}")));
    trace.sample(first, 10, 20 * MIB, 1);
    trace.sample(first, 50, 0, 0);
    let peak = Point { time: 30, bytes: 100 * MIB, objects: 5, low: 0 };
    let mut series = Series { site: second, length: 1, peak, ..Series::new_zeroed() };
    series.points[0].time = 60;
    trace.record(Tag::Series, &series, &[]);
    trace.write();
    let report = workspace.json();
    let pool = &report["processes"][0]["pools"][0];
    assert_eq!(
        json!([pool["memory"], pool["reserved"], pool["peak_reserved"]]),
        json!(["device", 0, 120 * MIB])
    );
    assert!(groups(&report).is_empty());
    assert_has(&workspace.text(), "torch.cuda.empty_cache()");
}

#[test]
fn the_reserve_of_a_pool_that_is_itself_lost_is_a_leak() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let (session, chunk) = (trace.malloc("main"), trace.malloc(REFILL));
    trace.found(session, Reach::Lost, 64, 1);
    trace.held_by(chunk, session, MIB, 1);
    trace.write();
    assert_eq!(group(&workspace.json(), MIB)["verdict"], "indirect");
}

#[test]
fn a_chunk_whose_blocks_are_traced_counts_only_the_rest() {
    let workspace = Workspace::new();
    let mut trace = workspace.trace();
    let (stack, pool) = (trace.stack("main"), trace.name("arena"));
    for (id, flags, reach, bytes) in
        [(901, Site::CHUNK, Reach::Exempt, MIB), (902, Site::POOL_BLOCK, Reach::Lost, 4096)]
    {
        trace.record(Tag::Site, &Site { id, stack, pool, flags, device: -1, ..Site::new_zeroed() }, &[]);
        trace.found(id, reach, bytes, 1);
    }
    trace.write();
    let report = workspace.json();
    assert_eq!([MIB - 4096, 4096].map(|bytes| &group(&report, bytes)["verdict"]), ["pool", "lost"]);
    let pool = &report["processes"][0]["pools"][0];
    assert_eq!(json!([pool["name"], pool["reserved"], pool["in_use"]]), json!(["arena", MIB, 4096]));
}
