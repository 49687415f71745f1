// Loads the libpython in argv[1], runs the script in argv[2], finalizes and unloads it, twice.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  for (int round = 0; round < 2; round++) {
    void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!python) return fprintf(stderr, "%s\n", dlerror()), 1;
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    if (((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[2])) return 1;
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    dlclose(python);
  }
}
