// An installed extension loses a block as it is imported, and one at each call.
// library: -O2 && mkdir site-packages && mv libpart.so site-packages/part.so
// needs: command=/usr/bin/python3
// run: 0
// run: 100
// expect: lost at=each objects>=95
// findings: 1
#include "case.h"

#ifdef LIBRARY
void *PyModule_Create2(void *, int), *PyLong_FromLong(long);

static void *encode(void *module, void *none) {
  USE(malloc(4000));  // @each
  return PyLong_FromLong(1);
}

// PyMethodDef and PyModuleDef of the stable ABI.
static struct { char *name; void *call; int flags; char *doc; } methods[2] = {{"encode", encode, 4}};
static struct { long base[5]; char *name, *doc; long size; void *methods, *rest[4]; } definition = {{1}, "part", 0, -1, methods};

void *PyInit_part(void) {
  USE(malloc(80));
  return PyModule_Create2(&definition, 3);
}
#else
int main(int argc, char **argv) {
  setenv("PYTHONPATH", "site-packages", 1);
  const char *script = "import part, sys\nfor _ in range(int(sys.argv[1])): part.encode()";
  execl("/usr/bin/python3", "python3", "-c", script, argv[1], NULL);
}
#endif
