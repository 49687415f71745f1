// Collects records and writes them in batches. With `retries`, some records of each batch move to a list
// that nothing empties.
// run: 500
// gate: 0
// run: 11000
// gate: 0
// run: 500 retries
// gate: 1
// first: record
// run: 6000 retries
// gate: 1
// first: record
#include <stdio.h>
#include <stdlib.h>

struct record {
  struct record *next;
  unsigned id;
  char text[400];
};

struct record *pending, *retries;

static void flush(FILE *out, int may_retry) {
  rewind(out);
  while (pending) {
    struct record *record = pending;
    pending = record->next;
    fputs(record->text, out);
    if (may_retry && record->id % 12 == 0) {
      record->next = retries;
      retries = record;
    } else {
      free(record);
    }
  }
}

int main(int argc, char **argv) {
  int batch = atoi(argv[1]);
  FILE *out = fopen("batch.txt", "w");
  srand(3);
  for (int i = 1; i <= 75000; i++) {
    struct record *record = malloc(sizeof *record);  // @record
    record->id = rand();
    snprintf(record->text, sizeof record->text, "%d,%u,%.9f\n", i, record->id, record->id / 7.0);
    record->next = pending;
    pending = record;
    if (i % batch == 0) flush(out, argc > 2);
  }
  flush(out, argc > 2);
  return fclose(out);
}
