//! PyTorch's CUDA caching allocator, which tells the profiler of every block whether or not that is on.
//! The mangled name fixes the parameters, so a build in which they differ never comes here.

use super::Pool;
use crate::arch::{Call, Outcome};
use crate::hooks::{export, original};
use crate::loader::real::c_name;
use crate::record::Kind;
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: Some(b"libc10_cuda"), on_first_sight: None };

static NAME: &[u8] = b"PyTorch CUDA caching allocator";
const CUDA: u8 = 1;

// c10::reportMemoryUsageToProfiler(void *block, int64_t change, size_t allocated, size_t reserved, Device)
export! { _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE => on_report; }

extern "C" fn on_report(call: &Call) -> Outcome {
    let (block, change, [device_type, index, ..]) =
        (call.arg(0), call.arg(1) as isize, call.arg(4).to_le_bytes());
    // The CPU allocator has no pool, and reports what `malloc` has shown already.
    if device_type == CUDA {
        let kind = Kind {
            pool: NAME,
            device: index.into(),
            ..Kind::new(b"CUDACachingAllocator::allocate", Memory::Device)
        };
        match change {
            1.. => super::take(&call.entry, kind, block, change as usize),
            _ => super::give_back(NAME, block),
        };
    }
    original::jump(call, c_name!(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE))
}
