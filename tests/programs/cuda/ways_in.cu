// Each way of reaching the driver is traced, and a block may be freed by another way than it came.
// expect: lost memory=device api=cuMemAlloc|cuMemAlloc_v2 at=lost bytes=5005 objects=5
// expect: no groups memory=device in=free_all
// run: linked
// build: -lcuda -DLINKED
// run: dlsym
// run: dlsym-global
// run: proc-address
// run: proc-address-v2
// run: proc-address-of-itself
#include "gpu_case.h"

#undef cuGetProcAddress
using FirstLookUp = CUresult (*)(const char *, void **, int, cuuint64_t);
using SecondLookUp = decltype(&cuGetProcAddress_v2);
void *driver;

void *find(char **argv, const char *name, const char *symbol) {
  if (is(argv, "dlsym")) return dlsym(driver, symbol);
  if (is(argv, "dlsym-global")) return dlsym(RTLD_DEFAULT, symbol);
  void *entry = nullptr;
  if (is(argv, "proc-address")) {
    OK(((FirstLookUp)dlsym(driver, "cuGetProcAddress"))(name, &entry, 11080, 0));
    return entry;
  }
  auto look_up = (SecondLookUp)dlsym(driver, "cuGetProcAddress_v2");
  if (is(argv, "proc-address-of-itself")) {
    OK(look_up("cuGetProcAddress", (void **)&look_up, 12000, 0, nullptr));
    OK(look_up("cuGetProcAddress", &entry, 11030, 0, nullptr));
    OK(((FirstLookUp)entry)(name, &entry, 11080, 0));
    return entry;
  }
  CUdriverProcAddressQueryResult found;
  OK(look_up(name, &entry, 12000, 0, &found));
  REQUIRE(found == CU_GET_PROC_ADDRESS_SUCCESS);
  return entry;
}

#ifdef LINKED
#define FIND(name, symbol) (&symbol)
#else
#define FIND(name, symbol) ((decltype(&symbol))find(argv, #name, #symbol))
#endif

FRAME void free_all(char **argv) {
  CUdeviceptr block;
  OK(FIND(cuMemAlloc, cuMemAlloc_v2)(&block, 1001));
  OK(FIND(cuMemFree, cuMemFree_v2)(block));
  OK(FIND(cuMemAlloc, cuMemAlloc_v2)(&block, 1001));
  OK(((decltype(&cuMemFree_v2))dlsym(driver, "cuMemFree_v2"))(block));
}

FRAME void lose(decltype(&cuMemAlloc_v2) allocate) {
  CUdeviceptr block;
  OK(allocate(&block, 1001));  // @lost
}

int main(int, char **argv) {
  REQUIRE((driver = dlopen("libcuda.so.1", RTLD_NOW | (is(argv, "dlsym-global") ? RTLD_GLOBAL : RTLD_LOCAL))));
  CUcontext context;
  OK(FIND(cuInit, cuInit)(0));
  OK(FIND(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain)(&context, 0));
  OK(FIND(cuCtxSetCurrent, cuCtxSetCurrent)(context));
  for (int round = 0; round < 5; round++) free_all(argv), lose(FIND(cuMemAlloc, cuMemAlloc_v2));
}
