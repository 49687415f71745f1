// Memory from cuMemCreate lives until its handle and every mapping of it are gone, in either order.
// build: -lcuda
// run: clean
// expect: no groups memory=device
// expect-on-double: devices ordinal=0 traced=0 unexplained=0
// run: still-mapped
// expect: lost|growing memory=device device=0 in=still_mapped bytes=20MiB objects=10
// run: one-of-two-mappings
// expect: lost|growing memory=device in=one_of_two_mappings bytes=20MiB objects=10
// run: not-released
// expect: lost|growing memory=device in=not_released bytes=20MiB objects=10
// run: retained
// expect: lost|growing memory=device in=retained bytes=20MiB objects=10
// run: held-by-handle
// expect: reachable memory=device in=held_by_handle bytes=4MiB objects=2
// run: held-by-address
// expect: reachable memory=device in=held_by_address bytes=4MiB objects=2
// expect-on-double: devices ordinal=0 traced=4MiB unexplained=0
#include "gpu_case.h"

using Handle = CUmemGenericAllocationHandle;
constexpr size_t kSize = 2 * MiB;
Handle kept_handles[2];
CUdeviceptr kept_ranges[2];

FRAME Handle create() {
  CUmemAllocationProp kind = {};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  Handle memory;
  OK(cuMemCreate(&memory, kSize, &kind, 0));
  return memory;
}

FRAME CUdeviceptr map(Handle memory) {
  CUdeviceptr range;
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  OK(cuMemAddressReserve(&range, kSize, 0, 0, 0));
  OK(cuMemMap(range, kSize, 0, memory, 0));
  OK(cuMemSetAccess(range, kSize, &access, 1));
  return range;
}

FRAME void unmap(CUdeviceptr range, size_t bytes = kSize) {
  OK(cuMemUnmap(range, bytes));
  OK(cuMemAddressFree(range, bytes));
}

FRAME void clean() {
  Handle memory = create();
  unmap(map(memory));
  const CUdeviceptr first = map(memory), second = map(memory);
  OK(cuMemRelease(memory));
  unmap(first);
  OK(cuMemRetainAllocationHandle(&memory, (void *)second));
  unmap(second);
  OK(cuMemRelease(memory));

  // One call unmaps three.
  CUdeviceptr range;
  OK(cuMemAddressReserve(&range, 3 * kSize, 0, 0, 0));
  for (int piece = 0; piece < 3; piece++) {
    OK(cuMemMap(range + piece * kSize, kSize, 0, memory = create(), 0));
    OK(cuMemRelease(memory));
  }
  unmap(range, 3 * kSize);
}

FRAME void still_mapped() {
  const Handle memory = create();
  map(memory);
  OK(cuMemRelease(memory));
}

FRAME void one_of_two_mappings() {
  const Handle memory = create();
  map(memory);
  const CUdeviceptr second = map(memory);
  OK(cuMemRelease(memory));
  unmap(second);
}

FRAME void not_released() { unmap(map(create())); }

FRAME void retained() {
  Handle memory = create(), again;
  const CUdeviceptr range = map(memory);
  OK(cuMemRetainAllocationHandle(&again, (void *)range));
  OK(cuMemRelease(memory));
  unmap(range);
}

FRAME void held_by_handle() {
  for (Handle &memory : kept_handles) memory = create();
}

FRAME void held_by_address() {
  for (CUdeviceptr &range : kept_ranges) {
    const Handle memory = create();
    range = map(memory);
    OK(cuMemRelease(memory));
  }
}

int main(int, char **argv) {
  START_DRIVER();
  if (is(argv, "held-by-handle")) held_by_handle();
  if (is(argv, "held-by-address")) held_by_address();
  for (int step = 0; step < 10; step++) {
    if (is(argv, "clean")) clean();
    if (is(argv, "still-mapped")) still_mapped();
    if (is(argv, "one-of-two-mappings")) one_of_two_mappings();
    if (is(argv, "not-released")) not_released();
    if (is(argv, "retained")) retained();
    mark("step");
  }
}
