// One thread ends a context or a pool while another makes calls that the shim would ask about it in.
// The double aborts if it is given a handle that is dead, or that another thread is ending.
// build: -lcuda
// expect: no groups memory=device verdict!=pool
// run: DOUBLE_RACES=1 green
// run: DOUBLE_RACES=1 destroyed
// run: DOUBLE_RACES=1 detached
// run: DOUBLE_RACES=1 released
// run: DOUBLE_RACES=1 pool
// run: DOUBLE_RACES=1 pool-in-use
// needs: double
// run: unknown-entry-point
// needs: double
#include <atomic>
#include <thread>

#include "green_case.h"

std::atomic<bool> started, done;
CUmemoryPool pool;
const bool on_double = dlsym(RTLD_DEFAULT, "doubleCard");

// Runs `step` over and over on a thread that has `context` current, and meanwhile `end` on this one.
template <class Step, class End> void race(int round, CUcontext context, Step step, End end) {
  started = done = false;
  std::thread bystander([&] {
    OK(cuCtxSetCurrent(context));
    for (started = true; !done;) step();
    step();
  });
  while (!started) usleep(50);
  usleep(round * 40);
  OK(end());
  done = true;
  bystander.join();
}

// Needs no context. The shim measures the card around it.
FRAME void load_library() {
  CUlibrary library;
  OK(cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cuLibraryUnload(library));
}

FRAME void ask() {
  mark("step");
  // The real driver may use the thread's context for it all the same.
  if (on_double) load_library();
  usleep(20);
}

FRAME void use_current_pool() {
  CUdeviceptr block;
  OK(cuMemAllocAsync(&block, MiB, nullptr));
  OK(cuMemFreeAsync(block, nullptr));
}

FRAME void make_pool() {
  CUmemPoolProps kind = {};
  kind.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  OK(cuMemPoolCreate(&pool, &kind));
  OK(cuDeviceSetMemPool(0, pool));
}

FRAME void run_round(char **argv, int round) {
  CUcontext context;
  OK(cuCtxGetCurrent(&context));
  if (is(argv, "green")) {
    CUgreenCtx green = make_green(&context);
    race(round, context, ask, [&] { return cuGreenCtxDestroy(green); });
  } else if (is(argv, "destroyed") || is(argv, "detached")) {
    OK(cuCtxCreate(&context, nullptr, 0, 0));
    race(round, context, ask, [&] { return is(argv, "detached") ? cuCtxDetach(context) : cuCtxDestroy(context); });
  } else if (is(argv, "released")) {
    race(round, round % 2 ? context : nullptr, ask, [] { return cuDevicePrimaryCtxRelease(0); });
    START_DRIVER();
  } else if (is(argv, "pool-in-use")) {
    make_pool();
    race(round, context, use_current_pool, [] { return cuMemPoolDestroy(pool); });
  } else {
    make_pool();
    use_current_pool();
    void *newer;
    if (is(argv, "unknown-entry-point")) OK(cuGetProcAddress("cuMemPoolDestroy", &newer, 99000, 0, nullptr));
    race(round, context, ask, [&] {
      return is(argv, "pool") ? cuMemPoolDestroy(pool) : ((CUresult(*)(unsigned, CUmemoryPool))newer)(0, pool);
    });
  }
}

int main(int, char **argv) {
  START_DRIVER();
  for (int round = 0; round < 20; round++) run_round(argv, round);
  mark("done");
}
