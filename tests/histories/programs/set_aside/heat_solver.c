// Relaxes a grid for a long time, runs 200 time steps, and saves the result. Each step's summary is freed,
// or every 20th is kept (under 8 KiB), or all are (150 KiB). `snapshots` keeps the whole grid of each step.
// run: plain
// gate: 0
// run: some_summaries
// gate: 0
// run: all_summaries
// gate: 1
// first: summary
// run: snapshots
// gate: 1
// first: snapshot
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 96, STEPS = 200 };
double *grid, *summaries[STEPS], *snapshots[STEPS];

static void relax(void) {
  double *next = calloc(N * N, sizeof *next);
  for (int i = N; i < N * N - N; i++) next[i] = (grid[i - 1] + grid[i + 1] + grid[i - N] + grid[i + N]) / 4;
  next[N * N / 2 + N / 2] = 100;
  free(grid);
  grid = next;
}

int main(int argc, char **argv) {
  const char *mode = argv[1];
  srand(28);
  grid = malloc(N * N * sizeof *grid);
  for (int i = 0; i < N * N; i++) grid[i] = rand() % 100;
  for (int i = 0; i < 30000; i++) relax();

  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < 25; i++) relax();
    double *summary = calloc(N, sizeof *summary);  // @summary
    for (int i = 0; i < N * N; i++) summary[i / N] += grid[i];
    printf("%d %.3f\n", step, summary[N / 2]);
    if (!strcmp(mode, "all_summaries") || (!strcmp(mode, "some_summaries") && step % 20 == 0))
      summaries[step] = summary;
    else
      free(summary);
    if (!strcmp(mode, "snapshots")) {
      snapshots[step] = malloc(N * N * sizeof *grid);  // @snapshot
      memcpy(snapshots[step], grid, N * N * sizeof *grid);
    }
  }

  FILE *out = fopen("grid.txt", "w");
  for (int i = 0; i < N * N; i++) fprintf(out, "%.3f\n", grid[i]);
  for (int step = 0; step < STEPS; step++) free(summaries[step]), free(snapshots[step]);
  free(grid);
  return fclose(out);
}
