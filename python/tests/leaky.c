// Ways to use memory, for the fixture to judge.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

void *volatile sink;

void lose_one(void) {
  sink = malloc(100);
  sink = NULL;
}

void work(int leak) {
  sink = malloc(100);
  if (!leak) free(sink);
  sink = NULL;
}

static struct node {
  struct node *next;
} *kept;

void keep_one(void) {
  struct node *node = malloc(sizeof *node);
  node->next = kept;
  kept = node;
}

static void *cache[1000];

void fill_cache(int slots) {
  static int next;
  void **slot = &cache[next++ % slots];
  free(*slot);
  *slot = malloc(4096);
}

// Its stack is the same in every test.
static sem_t asked, done;
static int worker_leaks;
static void *volatile worker_buffer;

static void *serve(void *unused) {
  for (;; sem_post(&done)) {
    while (sem_wait(&asked)) {}
    free(worker_buffer);
    worker_buffer = malloc(300);
    if (worker_leaks) worker_buffer = NULL;
  }
  return unused;
}

void on_worker(int leak) {
  static pthread_t worker;
  if (!worker) {
    sem_init(&asked, 0, 0);
    sem_init(&done, 0, 0);
    pthread_create(&worker, NULL, serve, NULL);
  }
  worker_leaks = leak;
  sem_post(&asked);
  while (sem_wait(&done)) {}
}
