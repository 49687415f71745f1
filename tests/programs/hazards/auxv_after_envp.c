// The auxiliary vector follows main's envp.
// run:
#include "case.h"
#include <elf.h>
int main(int c, char **v, char **e) {
  while (*e++);
  long page = 0;
  for (Elf64_auxv_t *a = (void *)e; a->a_type; a++)
    if (a->a_type == AT_PAGESZ) page = a->a_un.a_val;
  printf("%ld\n", page);
}
