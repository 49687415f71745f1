// An MPI job. With `leak`, rank 2 loses a buffer at each step, and with `kill`, rank 1 dies.
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static void step(int loses) {
  double *volatile halo = calloc(128, sizeof(double));
  MPI_Allreduce(MPI_IN_PLACE, halo, 128, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (!loses) free(halo);
  halo = NULL;
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  int rank;
  MPI_Comm half;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  for (int i = 0; i < 10; i++) step(rank == 2 && !strcmp(mode, "leak"));
  MPI_Comm_free(&half);
  if (rank == 1 && !strcmp(mode, "kill")) kill(getpid(), SIGKILL);
  MPI_Finalize();
}
