// The program replaces two operators. The standard forms are built on those, and must still reach them.
// run:
// expect: lost at=array objects=1
// text: operator new
#include "case.h"
#include <new>

constexpr size_t kHeader = 32;
int outstanding;

FRAME void *operator new(size_t size) { return outstanding++, (char *)malloc(size + kHeader) + kHeader; }
FRAME void operator delete(void *block) noexcept { outstanding--, free((char *)block - kHeader); }

FRAME void use_every_form() {
  char *array = new char[10];
  int *single = new (std::nothrow) int;
  USE(array);
  USE(single);
  delete[] array;
  delete single;
  USE(new char[99]);  // @array
}

int main() {
  use_every_form();
  printf("%d\n", outstanding);
}
