// The page on which a program's data begins also has the end of its unwind tables. A word there may look
// like an address, and holds nothing.
// run:
// expect: lost at=block bytes=4000 objects=1
#include "case.h"

#include <link.h>
#include <sys/mman.h>

FRAME void lose(void **word) { *word = malloc(4000); }  // @block

int visit(struct dl_phdr_info *program, size_t size, void *unused) {
  const ElfW(Phdr) *data = program->dlpi_phdr;
  while (data->p_type != PT_LOAD || !(data->p_flags & PF_W)) data++;
  size_t start = program->dlpi_addr + data->p_vaddr, page = start & -getpagesize();
  REQUIRE(start - page >= 8 && mprotect((void *)page, 8, PROT_READ | PROT_WRITE) == 0);
  lose((void **)page);
  return 1;
}

int main(void) { dl_iterate_phdr(visit, NULL); }
