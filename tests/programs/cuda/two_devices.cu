// Each block is of its own device, which isn't always the current one.
// needs: double
// build: -lcuda
// run: same-line
// expect: lost memory=device device=0 in=lose bytes=2MiB objects=1
// expect: lost memory=device device=1 in=lose bytes=4MiB objects=1
// expect: devices ordinal=0 used=528MiB traced=2MiB unexplained=0
// expect: devices ordinal=1 used=530MiB traced=4MiB unexplained=0
// run: from-afar
// expect: reachable memory=device device=1 at=async bytes=1001
// expect: reachable memory=device device=1 at=physical bytes=2MiB
// expect: no groups memory=device at=freed
// expect: devices ordinal=0 used=526MiB traced=0 unexplained=0
// expect: devices ordinal=1 traced=34MiB unexplained=0
// run: locality-domain
// expect: reachable memory=device device=1 at=domain bytes=2MiB objects=1
// expect: no groups memory=pinned
// expect: devices ordinal=1 traced=2MiB unexplained=0
// run: reset-one
// expect: reachable memory=device device=0 at=kept bytes=2MiB objects=1
// expect: no groups memory=device device=1
// run: second-only
// Device 0 gets no context on the shim's account.
// expect: lost memory=device device=1 in=lose bytes=2MiB objects=1
// expect: devices count=1
// expect: devices ordinal=1 used=528MiB
#include <double.h>

#include "gpu_case.h"

void *kept[2];
cudaStream_t stream;
CUmemGenericAllocationHandle memory;

FRAME void lose(int device, size_t bytes) {
  void *block;
  OK(cudaSetDevice(device));
  OK(cudaMalloc(&block, bytes));
}

FRAME void from_afar() {
  CUmemAllocationProp kind = {};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1};
  OK(cudaSetDevice(1));
  OK(cudaStreamCreate(&stream));
  OK(cudaMalloc(&kept[0], 3 * MiB));  // @freed
  OK(cudaSetDevice(0));
  OK(cudaFree(kept[0]));
  OK(cudaMallocAsync(&kept[0], 1001, stream));  // @async
  OK(cuMemCreate(&memory, 2 * MiB, &kind, 0));  // @physical
}

FRAME void in_locality_domain() {
  CUmemAllocationProp kind = {};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN;
  kind.location.localized = {1, 3};
  OK(cudaSetDevice(1));
  OK(cudaSetDevice(0));
  OK(cuMemCreate(&memory, 2 * MiB, &kind, 0));  // @domain
}

FRAME void reset_one() {
  for (int device = 0; device < 2; device++) {
    OK(cudaSetDevice(device));
    OK(cudaMalloc(&kept[device], 2 * MiB));  // @kept
  }
  OK(cudaDeviceReset());
  kept[1] = nullptr;
}

int main(int, char **argv) {
  for (volatile int device = 0; device < 2 && is(argv, "same-line"); device = device + 1)
    lose(device, (device + 1) * 2 * MiB);
  if (is(argv, "from-afar")) from_afar();
  if (is(argv, "locality-domain")) in_locality_domain();
  if (is(argv, "reset-one")) reset_one();
  if (is(argv, "second-only")) lose(1, 2 * MiB);
  REQUIRE(!is(argv, "second-only") || doubleCard(0).own == 0);
}
