// Code is loaded for each request, in every way. cuLibraryLoadData has eight arguments, and needs them all.
// build: -lcuda
// run: clean
// expect: no groups verdict!=runtime memory=handle in=request
// run: leak
// expect: lost memory=handle api=cuModuleLoadData at=data objects=5
// expect: lost memory=handle api=cuModuleLoadDataEx at=options objects=5
// expect: lost memory=handle api=cuModuleLoad at=file objects=5
// expect: lost memory=handle api=cuLibraryLoadData at=library objects=5
// expect: lost memory=handle api=cuLibraryLoadFromFile at=library_file objects=5
#include "gpu_case.h"

FRAME void request(const char *path, bool unload) {
  CUjit_option jit_option = CU_JIT_OPTIMIZATION_LEVEL;
  CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
  void *level = (void *)3, *yes = (void *)1;
  CUmodule modules[3];
  CUlibrary libraries[2];
  OK(cuModuleLoadData(&modules[0], PTX));  // @data
  OK(cuModuleLoadDataEx(&modules[1], PTX, 1, &jit_option, &level));  // @options
  OK(cuModuleLoad(&modules[2], path));  // @file
  OK(cuLibraryLoadData(&libraries[0], PTX, &jit_option, &level, 1, &option, &yes, 1));  // @library
  OK(cuLibraryLoadFromFile(&libraries[1], path, nullptr, nullptr, 0, nullptr, nullptr, 0));  // @library_file

  CUfunction function;
  CUkernel kernel;
  OK(cuModuleGetFunction(&function, modules[0], "nothing"));
  OK(cuLaunchKernel(function, 2, 3, 4, 8, 4, 2, 256, nullptr, nullptr, nullptr));
  OK(cuLibraryGetKernel(&kernel, libraries[0], "nothing"));
  OK(cuLaunchKernel((CUfunction)kernel, 2, 3, 4, 8, 4, 2, 256, nullptr, nullptr, nullptr));
  OK(cuCtxSynchronize());
  if (!unload) return;
  for (CUmodule module : modules) OK(cuModuleUnload(module));
  for (CUlibrary library : libraries) OK(cuLibraryUnload(library));
}

int main(int, char **argv) {
  char path[] = "nothing-XXXXXX.ptx";
  const int file = mkstemps(path, 4);
  REQUIRE(write(file, PTX, strlen(PTX)) > 0 && close(file) == 0);
  START_DRIVER();
  for (int step = 0; step < 5; step++) request(path, is(argv, "clean"));
  unlink(path);
}
