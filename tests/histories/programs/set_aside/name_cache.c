// Looks up names in bursts, through a hash table of 1,024 slots that random names fill early on. A new entry
// frees the old one of its slot, is chained in front of it, or overwrites the only pointer to it.
// run: evict
// gate: 0
// run: chain
// gate: 1
// first: entry
// run: overwrite
// gate: 1
// first: entry
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct entry {
  struct entry *next;
  unsigned name;
  unsigned addresses[60];
};

struct entry *slots[1024];

static unsigned look_up(unsigned name, const char *mode) {
  struct entry **slot = &slots[name % 1024];
  for (struct entry *entry = *slot; entry; entry = entry->next)
    if (entry->name == name) return entry->addresses[0];
  struct entry *entry = calloc(1, sizeof *entry);  // @entry
  entry->name = name;
  for (int i = 0; i < 60; i++) entry->addresses[i] = rand();
  if (!strcmp(mode, "evict")) free(*slot);
  if (!strcmp(mode, "chain")) entry->next = *slot;
  *slot = entry;
  return entry->addresses[0];
}

int main(int argc, char **argv) {
  unsigned sum = 0;
  srand(26);
  for (int burst = 0; burst < 8; burst++) {
    for (int i = 0; i < 2500; i++) sum += look_up(rand(), argv[1]);
    usleep(200000);
  }
  printf("%u\n", sum);
}
