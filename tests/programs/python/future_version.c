// An interpreter of a version that the shim doesn't know gets a note, and native stacks.
// build: -rdynamic
// expect: lost at=lose bytes=64
// text: The frames of Python 3\.99 can't be read
#include "case.h"

const unsigned long Py_Version = 0x036300f0;

void *PyGILState_GetThisThreadState(void) { abort(); }

int main(void) {
  USE(malloc(64));  // @lose
}
