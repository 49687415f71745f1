// Texture and surface objects are small integers. No scan can find them, so only growth shows a leak.
// build: -lcuda
// expect: no lost|indirect
// run: clean
// expect: no groups memory=handle in=sample
// run: one-texture
// A surface with the same number is destroyed meanwhile.
// expect: reachable memory=handle at=texture objects=1
// expect: no groups memory=handle at=surface
// run: leak
// expect: growing memory=handle at=texture objects=200
// expect: growing memory=handle at=surface objects=200
#include "gpu_case.h"

CUDA_RESOURCE_DESC resource;

FRAME void sample(bool destroy_texture, bool destroy_surface) {
  const CUDA_TEXTURE_DESC sampling = {};
  CUtexObject texture;
  CUsurfObject surface;
  OK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));  // @texture
  OK(cuSurfObjectCreate(&surface, &resource));  // @surface
  if (destroy_texture) OK(cuTexObjectDestroy(texture));
  if (destroy_surface) OK(cuSurfObjectDestroy(surface));
}

int main(int, char **argv) {
  START_DRIVER();
  const CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  OK(cuArray3DCreate(&resource.res.array.hArray, &shape));
  if (is(argv, "one-texture")) sample(false, true);
  for (int step = 0; step < 200; step++) {
    sample(!is(argv, "leak"), !is(argv, "leak"));
    usleep(5000);
    if (step % 10 == 9) mark("batch");
  }
}
