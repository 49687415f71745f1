//! PyTorch's CUDA caching allocator, which tells the profiler of every block whether or not that is on.
//! The mangled name fixes the parameters, so a build in which they differ never comes here.

use super::named::Places;
use super::{Pool, not_hooked};
use crate::arch::{Call, Outcome};
use crate::hooks::{export, original};
use crate::loader::real::c_name;
use crate::loader::{Library, is_shim};
use crate::record::Kind;
use crate::sys::text::file_name;
use crate::trace::Trace;
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: Some(LIBRARY), on_first_sight: Some(check) };
const LIBRARY: &[u8] = b"libc10_cuda";

static NAME: &[u8] = b"PyTorch CUDA caching allocator";
const CUDA: u8 = 1;

export! {
    // c10::reportMemoryUsageToProfiler(void *block, int64_t change, size_t allocated, size_t reserved, Device)
    _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE => on_report;
    // c10::reportOutOfMemoryToProfiler(int64_t size, size_t allocated, size_t reserved, Device)
    _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE => on_out_of_memory;
}

/// Notes a build whose reports would not come here.
fn check(trace: &Trace, library: &Library) {
    const REPORT: &[u8] = b"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
    let reports = || Places::relocated(library, &[REPORT])?.function(REPORT);
    if file_name(library.name()).starts_with(LIBRARY) && !reports().is_some_and(is_shim) {
        not_hooked(trace, b"PyTorch");
    }
}

/// The CPU allocator reports what `malloc` or [`pytorch_cpu`](super::pytorch_cpu) has shown already.
#[inline(always)]
fn kind_on(device: usize) -> Option<Kind> {
    let [device_type, index, ..] = device.to_le_bytes();
    let kind = Kind::new(b"CUDACachingAllocator::allocate", Memory::Device);
    (device_type == CUDA).then_some(Kind { pool: NAME, device: index.into(), ..kind })
}

extern "C" fn on_report(call: &Call) -> Outcome {
    let (block, change) = (call.arg(0), call.arg(1) as isize);
    if let Some(kind) = kind_on(call.arg(4)) {
        match change {
            1.. => super::take(&call.entry, kind, block, change as usize),
            _ => super::give_back(NAME, block),
        };
    }
    original::jump(call, c_name!(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE))
}

/// The allocator has released its unused segments and tried again, and is about to throw.
extern "C" fn on_out_of_memory(call: &Call) -> Outcome {
    let [bytes, in_use, reserved] = [0, 1, 2].map(|index| call.arg(index) as u64);
    if let Some(kind) = kind_on(call.arg(3)) {
        super::refuse(&call.entry, kind, bytes, Some([in_use, reserved]));
    }
    original::jump(call, c_name!(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE))
}
