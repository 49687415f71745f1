// Paddle's real pools. The first caller pays for the refill and returns its block. No flag gives
// the CPU the auto-growth strategy, so that is put together here as Paddle does it for a GPU.
// The headers of Paddle 3.2, the last for aarch64, include glog's, which its wheel lacks.
// needs: module=paddle
// prepare: mkdir glog && echo '#define VLOG(level) if (0) std::cerr' >glog/logging.h
// build: -w -idirafter . -I$SITE/paddle/include -L$SITE/paddle/libs -lphi_core -lcommon
// build: -Wl,--disable-new-dtags,-rpath,$SITE/paddle/libs
// run: clean
// expect: pools name~buddy reserved=16MiB in_use=0
// expect: pools name~auto-growth reserved=0 peak_reserved>=1MiB in_use=0
// run: leak
// expect: pools name~buddy reserved=16MiB in_use=80KiB
// expect: lost pool~buddy at=buddy bytes=80KiB objects=20
// expect: pool in=RefillPool bytes>=16304KiB
// expect: pools name~auto-growth reserved>=1MiB in_use=84KiB
// expect: lost pool=null at=growth objects=20
// expect: indirect pool~auto-growth at=growth bytes=80KiB objects=20
// expect: reachable pool~auto-growth at=held bytes=4KiB
#include "case.h"
#include "paddle/phi/core/memory/allocation/auto_growth_best_fit_allocator.h"
#include "paddle/phi/core/memory/allocation/cpu_allocator.h"

namespace paddle::memory::legacy {
template <class Place> void *Alloc(const Place &, size_t);
template <class Place> void Free(const Place &, void *, size_t);
}
using namespace paddle::memory;

COMMON_DECLARE_uint64(initial_cpu_memory_in_mb);

const phi::CPUPlace cpu;
allocation::Allocator *growth;
phi::Allocation *held;

FRAME void return_blocks() {
  legacy::Free(cpu, legacy::Alloc(cpu, 4096), 4096);
  growth->Allocate(4096);
}

FRAME void drop_blocks() {
  USE(legacy::Alloc(cpu, 4096));  // @buddy
  USE(growth->Allocate(4096).release());  // @growth
}

int main(int, char **argv) {
  FLAGS_initial_cpu_memory_in_mb = 16;
  growth = new allocation::AutoGrowthBestFitAllocator(std::make_shared<allocation::CPUAllocator>(), 256, 1 << 20);
  for (int step = 0; step < 20; step++) {
    if (is(argv, "leak")) drop_blocks();
    return_blocks();
  }
  if (is(argv, "leak")) {
    held = growth->Allocate(4096).release();  // @held
  } else {
    growth->Release(cpu);
  }
}
