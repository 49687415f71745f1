// BOLT leaves PyTorch's libraries for aarch64 like this one: they begin at 4 MiB, and their program headers are
// not on the first page. Their code may follow their data, and other libraries may lie in the 4 MiB below.
// The loader's list lock is held while they first allocate.
// library: -Wl,-Ttext-segment=0x400000,--section-start=late=0x800000
// run:
// expect: lost at=late in=work bytes=176 objects=2
#include "case.h"
#include <elf.h>
#include <link.h>
#include <pthread.h>

#ifdef LIBRARY
__attribute__((section("late"))) void drop(void) { USE(malloc(88)); }  // @late
#else
void (*drops[2])(void);

void *load_copy(const char *name) {
  static char bytes[16 << 20];
  FILE *from = fopen("libpart.so", "r"), *to = fopen(name, "w");
  REQUIRE(from && to);
  size_t end = (fread(bytes, 1, sizeof bytes / 2, from) + 7) / 8 * 8;
  Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
  size_t length = header->e_phnum * sizeof(Elf64_Phdr);
  memcpy(bytes + end, bytes + header->e_phoff, length);
  header->e_phoff = end;
  REQUIRE(fwrite(bytes, end + length, 1, to) == 1 && fclose(to) == 0 && fclose(from) == 0);
  return dlsym(dlopen(name, RTLD_NOW), "drop");
}

void *work(void *unused) {
  for (int index = 0; index < 2; index++) drops[index]();
  return NULL;
}

int with_lock(struct dl_phdr_info *library, size_t size, void *unused) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
  return 1;
}

int main(void) {
  alarm(20);
  // The first gets the address that it asks for, and the second is moved.
  drops[0] = load_copy("./libfirst.so");
  drops[1] = load_copy("./libsecond.so");
  REQUIRE(drops[0] && drops[1] && dlopen("libm.so.6", RTLD_NOW));
  dl_iterate_phdr(with_lock, NULL);
}
#endif
