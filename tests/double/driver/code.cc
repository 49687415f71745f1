// Modules, libraries and launches. An image is PTX text, which is never run. A module costs the
// card at once, and a library only when a context first uses it.
#include <cstdio>
#include <string>

#include "driver.h"

// Its functions or kernels go when it goes.
template <class Entry> struct Image : Object {
  std::string text;
  std::map<std::string, std::unique_ptr<Entry>> entries;

  CUresult find(Entry **entry, const char *name) {
    CHECK(entry && name, INVALID_VALUE);
    CHECK(text.find(std::string(".entry ") + name + "(") != text.npos, NOT_FOUND);
    if (!entries[name]) entries[name] = std::make_unique<Entry>();
    *entry = entries[name].get();
    return CUDA_SUCCESS;
  }
};

struct CUfunc_st : Object {};
struct CUkern_st : Object {
  CUlibrary library;
  std::string name;
};
struct CUmod_st : Image<CUfunc_st> {
  CUlibrary library = nullptr;
};
struct CUlib_st : Image<CUkern_st> {};

namespace {
CUresult check_image(const void *image) {
  CHECK(image, INVALID_VALUE);
  CHECK(strstr((const char *)image, ".version"), INVALID_IMAGE);
  return CUDA_SUCCESS;
}

// Stricter than the real driver, so that a lost or garbled argument shows.
template <class Option> bool well_formed(Option *options, void **values, unsigned count, Option known, size_t most) {
  if (!count) return !options && !values;
  return count == 1 && options && values && options[0] == known && uintptr_t(values[0]) <= most;
}

CUresult read_file(const char *path, std::string &text) {
  FILE *file = path ? fopen(path, "r") : nullptr;
  CHECK(file, FILE_NOT_FOUND);
  for (int letter; (letter = getc(file)) != EOF;) text += char(letter);
  fclose(file);
  return CUDA_SUCCESS;
}

std::vector<CUmodule> modules_of(CUlibrary library) {
  std::vector<CUmodule> modules;
  for (Object *object : all_objects())
    if (auto module = dynamic_cast<CUmodule>(object); module && module->library == library)
      modules.push_back(module);
  return modules;
}

CUresult module_in(CUcontext context, CUlibrary library, CUmodule *module) {
  for (CUmodule loaded : modules_of(library))
    if (loaded->context == context) return *module = loaded, CUDA_SUCCESS;
  TRY(create(module, context, costs::kCode));
  (*module)->text = library->text, (*module)->library = library;
  return CUDA_SUCCESS;
}

CUresult function_in(CUcontext context, CUkernel kernel, CUfunction *function) {
  CHECK(valid(kernel), INVALID_HANDLE);
  CUmodule module;
  TRY(module_in(context, kernel->library, &module));
  return module->find(function, kernel->name.c_str());
}
}  // namespace

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
  ENTER_CONTEXT;
  CHECK(well_formed(options, values, count, CU_JIT_OPTIMIZATION_LEVEL, 4), INVALID_VALUE);
  TRY(check_image(image));
  TRY(create(module, context, costs::kCode));
  (*module)->text = (const char *)image;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) { return cuModuleLoadData(module, image); }

CUresult cuModuleLoad(CUmodule *module, const char *path) {
  std::string text;
  TRY(read_file(path, text));
  return cuModuleLoadData(module, text.c_str());
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER;
  CHECK(!valid(module) || !module->library, NOT_PERMITTED);
  return destroy(module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ENTER;
  CHECK(valid(module), INVALID_HANDLE);
  return module->find(function, name);
}

// The last two arguments are passed on the stack.
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options, void **jit_values,
                           unsigned jit_count, CUlibraryOption *options, void **values, unsigned count) {
  ENTER;
  CHECK(library && well_formed(jit_options, jit_values, jit_count, CU_JIT_OPTIMIZATION_LEVEL, 4), INVALID_VALUE);
  CHECK(well_formed(options, values, count, CU_LIBRARY_BINARY_IS_PRESERVED, 1), INVALID_VALUE);
  TRY(check_image(image));
  *library = new CUlib_st;
  (*library)->text = (const char *)image;
  return CUDA_SUCCESS;
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options, void **jit_values,
                               unsigned jit_count, CUlibraryOption *options, void **values, unsigned count) {
  std::string text;
  TRY(read_file(path, text));
  return cuLibraryLoadData(library, text.c_str(), jit_options, jit_values, jit_count, options, values, count);
}

CUresult cuLibraryUnload(CUlibrary library) {
  ENTER;
  CHECK(valid(library), INVALID_VALUE);
  for (CUmodule module : modules_of(library)) delete module;
  return destroy(library);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
  ENTER_CONTEXT;
  CHECK(module && valid(library), INVALID_VALUE);
  return module_in(context, library, module);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  ENTER;
  CHECK(valid(library), INVALID_HANDLE);
  TRY(library->find(kernel, name));
  (*kernel)->library = library, (*kernel)->name = name;
  return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  ENTER_CONTEXT;
  return function_in(context, kernel, function);
}

// Takes a kernel in place of a function too.
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                        void **arguments, void **extra) {
  ENTER;
  TRY(resolve(&stream));
  if (!lives(function)) TRY(function_in(stream->context, CUkernel(function), &function));
  const uint64_t threads = uint64_t(block_x) * block_y * block_z;
  CHECK(grid_x && grid_y && grid_z && threads >= 1 && threads <= 1024, INVALID_VALUE);
  CHECK(shared_bytes <= 48 << 10 && !(arguments && extra), INVALID_VALUE);
  if (stream->graph) stream->graph->nodes++;
  return CUDA_SUCCESS;
}
