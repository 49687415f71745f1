// What the test programs share. Each runs the same with or without the tracer.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// A whole number of pages on any kernel for this processor.
#ifdef __aarch64__
#define LARGEST_PAGE 65536
#else
#define LARGEST_PAGE 4096
#endif

#define FRAME __attribute__((noinline))
// Makes the compiler keep an allocation whose result nothing stores.
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define REQUIRE(condition) \
  do { if (!(condition)) { fprintf(stderr, "line %d: %s\n", __LINE__, #condition); abort(); } } while (0)
#define IF_TRACED(name, type, ...) \
  do { void *entry = dlsym(RTLD_DEFAULT, name); if (entry) ((type)entry)(__VA_ARGS__); else dlerror(); } while (0)

static inline int is(char **argv, const char *mode) { return argv[1] && !strcmp(argv[1], mode); }
static inline void mark(const char *label) { IF_TRACED("gpuleak_mark", void (*)(const char *), label); }
// Works for as long again, which shows that what was built so far is not growth.
static inline void go_on_working(void) {
  for (clock_t end = 2 * clock() + CLOCKS_PER_SEC / 20; clock() < end;) {}
}
