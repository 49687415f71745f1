// The process's first allocation comes from a library's constructor, from inside one of libc's locks.
// library: -O0
// build: -L. -lpart -Wl,-rpath,'$ORIGIN'
// run: bindtextdomain
// run: textdomain
// run: setlocale
// run: tzset
// run: setenv
// run: dlopen
// run: dlerror
// run: dl_iterate_phdr
// run: getpwnam
// run: atfork
// run: stdio
#include "case.h"
#include <libintl.h>
#include <link.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <time.h>

#ifdef LIBRARY
static int allocate(struct dl_phdr_info *info, size_t size, void *data) {
  void *volatile block = malloc(size);
  free(block);
  return 0;
}

static void nothing(void) {}

void take_lock(const char *which) {
  if (!strcmp(which, "bindtextdomain")) bindtextdomain("part", "/opt/part/locale");
  if (!strcmp(which, "textdomain")) textdomain("part");
  if (!strcmp(which, "setlocale")) setlocale(LC_ALL, "C.UTF-8");
  if (!strcmp(which, "tzset")) tzset();
  if (!strcmp(which, "setenv")) setenv("PART", "1", 1);
  if (!strcmp(which, "dlopen")) dlopen("libm.so.6", RTLD_NOW);
  if (!strcmp(which, "dlerror")) REQUIRE(!dlopen("libabsent.so", RTLD_NOW) && dlerror());
  if (!strcmp(which, "dl_iterate_phdr")) dl_iterate_phdr(allocate, 0);
  if (!strcmp(which, "getpwnam")) getpwnam("root");
  if (!strcmp(which, "stdio")) puts("started");
  for (int count = 0; !strcmp(which, "atfork") && count < 100; count++) pthread_atfork(0, 0, nothing);
}

// glibc passes a constructor the arguments of main.
__attribute__((constructor)) static void start(int argc, char **argv) { take_lock(argv[1]); }
#else
void take_lock(const char *which);

int main(int argc, char **argv) {
  alarm(20);
  // A lock that start-up has left in a wrong state shows when it is taken again.
  take_lock(argv[1]);
  bindtextdomain("app", "/opt/app/locale");
  REQUIRE(!strcmp(gettext("plain"), "plain"));
}
#endif
