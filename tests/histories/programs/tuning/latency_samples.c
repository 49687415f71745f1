// A request loop appends each latency to an array that doubles, and may empty it after each report.
// run: reset
// gate: 0
// run: never_reset
// gate: 1
// first: samples
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double *samples;
size_t count, capacity;

static void record(double latency) {
  if (count == capacity) {
    capacity = capacity ? 2 * capacity : 16;
    samples = realloc(samples, capacity * sizeof *samples);  // @samples
  }
  samples[count++] = latency;
}

static double handle(void) {
  size_t size = 100 + rand() % 900;
  char *body = malloc(size);
  unsigned hash = 0;
  for (size_t i = 0; i < size; i++) body[i] = hash = hash * 31 + i;
  double latency = body[rand() % size] & 63;
  free(body);
  return latency;
}

int main(int argc, char **argv) {
  srand(4);
  for (int i = 1; i <= 310000; i++) {
    record(handle());
    if (i % 20000) continue;
    double sum = 0;
    for (size_t k = 0; k < count; k++) sum += samples[k];
    printf("mean %.2f\n", sum / count);
    if (!strcmp(argv[1], "reset")) count = 0;
  }
  free(samples);
}
