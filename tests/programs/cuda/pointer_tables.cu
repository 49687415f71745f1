// A pointer in device memory holds its block, as one in the host's does.
// build: -lcuda
// run: held
// expect: reachable memory=device at=buffer objects=4
// run: held shared
// build: -cudart shared
// expect: reachable memory=device at=buffer objects=4
// run: overwritten
// expect: lost memory=device at=buffer bytes=4MiB objects=4
// expect: no processes notes~memory
// run: lost-table
// expect: lost memory=device at=table objects=1
// expect: indirect memory=device at=buffer objects=4
// run: freed-table
// expect: lost memory=device at=buffer objects=4
// run: chain
// expect: reachable memory=device at=buffer objects=4
// run: other-kinds
// expect: reachable memory=pinned at=pinned objects=1
// expect: reachable memory=handle at=event objects=1
// run: stream-ordered
// run: managed
// run: virtual
// run: pool-block
// expect: reachable memory=device at=buffer objects=4
// run: returned-pool-block
// expect: lost memory=device at=buffer objects=4
// run: variable
// run: unloaded-variable
// expect: lost memory=device at=buffer objects=4
// run: reset
// expect: no groups at=buffer
// run: reset-overwritten
// expect: lost memory=device at=buffer objects=4
// run: own-context
// run: other-context
// run: _exit
// expect: lost memory=device at=buffer objects=4
// text: lost: 4.0 MiB of device memory .*\n  Some device memory could not be read
#include "gpu_case.h"

CUdeviceptr table, closed_range, chunk;
CUcontext context;
CUmodule module;

FRAME void store(CUdeviceptr place, CUdeviceptr value) { OK(cuMemcpyHtoD(place, &value, sizeof value)); }

FRAME CUdeviceptr new_table() {
  void *slots;
  OK(cudaMalloc(&slots, 4 * sizeof(void *)));  // @table
  return CUdeviceptr(slots);
}

FRAME void fill(CUdeviceptr slots) {
  for (int slot = 0; slot < 4; slot++) {
    void *buffer;
    OK(cudaMalloc(&buffer, MiB));  // @buffer
    store(slots + 8 * slot, CUdeviceptr(buffer));
  }
}

FRAME void lengthen_chain() {
  const CUdeviceptr outer = new_table();
  store(outer, table + 8);
  table = outer;
}

FRAME void fill_with_other_kinds() {
  void *pinned;
  cudaEvent_t event;
  OK(cudaMallocHost(&pinned, MiB));  // @pinned
  OK(cudaEventCreate(&event));  // @event
  store(table, CUdeviceptr(pinned));
  store(table + 8, CUdeviceptr(event));
}

FRAME CUdeviceptr map(bool accessible) {
  CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory;
  CUdeviceptr range;
  OK(cuMemCreate(&memory, 2 * MiB, &kind, 0));
  OK(cuMemAddressReserve(&range, 2 * MiB, 0, 0, 0));
  OK(cuMemMap(range, 2 * MiB, 0, memory, 0));
  OK(cuMemRelease(memory));
  if (accessible) OK(cuMemSetAccess(range, 2 * MiB, &access, 1));
  return range;
}

FRAME void take_table_from_pool() {
  using Annotation = void (*)(const char *, CUdeviceptr, size_t);
  OK(cuMemAlloc(&chunk, MiB));
  IF_TRACED("gpuleak_pool_reserve", Annotation, "tables", chunk, MiB);
  table = chunk + KiB;
  IF_TRACED("gpuleak_pool_alloc", Annotation, "tables", table, 32);
}

FRAME void fill_variable() {
  CUdeviceptr slots;
  OK(cuModuleLoadData(&module, PTX ".visible .global .align 8 .u64 slots[4];\n"));
  OK(cuModuleGetGlobal(&slots, nullptr, module, "slots"));
  fill(slots);
}

FRAME void work(char **argv) {
  if (strstr(argv[1], "variable")) {
    fill_variable();
    if (is(argv, "unloaded-variable")) OK(cuModuleUnload(module));
    return;
  }
  if (strstr(argv[1], "context")) OK(cuCtxCreate(&context, nullptr, 0, 0));
  if (is(argv, "stream-ordered")) OK(cuMemAllocAsync(&table, 32, nullptr));
  else if (is(argv, "managed")) OK(cuMemAllocManaged(&table, 32, CU_MEM_ATTACH_GLOBAL));
  else if (is(argv, "virtual")) table = map(true), closed_range = map(false);
  else if (strstr(argv[1], "pool-block")) take_table_from_pool();
  else table = new_table();
  if (is(argv, "other-kinds")) fill_with_other_kinds();
  else fill(table);
  if (strstr(argv[1], "overwritten")) fill(table);
  if (is(argv, "chain")) for (int link = 0; link < 3; link++) lengthen_chain();
  OK(cuCtxSynchronize());
  if (is(argv, "returned-pool-block"))
    IF_TRACED("gpuleak_pool_free", void (*)(const char *, CUdeviceptr), "tables", table);
  if (is(argv, "freed-table")) OK(cuMemFree(table));
  if (is(argv, "lost-table") || is(argv, "freed-table")) table = 0;
}

// Leaves no stale pointer where the frames of the last calls will lie.
FRAME void wipe_stack() {
  char dead[32 << 10] = {};
  USE(dead);
}

int main(int, char **argv) {
  START_RUNTIME();
  work(argv);
  wipe_stack();
  if (strstr(argv[1], "reset")) OK(cudaDeviceReset());
  if (is(argv, "own-context")) OK(cuCtxDestroy(context));
  if (is(argv, "other-context")) OK(cuCtxPopCurrent(&context));
  if (is(argv, "_exit")) _exit(0);
}
