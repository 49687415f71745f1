/* PROBE(tag) prints the tag, its address in the file and its line. */
#include <link.h>
#include <stdio.h>

static inline void report(const char *tag, const void *address, int line) {
    printf("%s %lu %d\n", tag, (unsigned long)address - _r_debug.r_map->l_addr, line);
}

static __attribute__((noipa)) void probe(const char *tag, int line) {
    report(tag, (const char *)__builtin_return_address(0) - 1, line);
}

/* The empty statement keeps the call from becoming a jump. */
#define PROBE(tag) do { probe(tag, __LINE__); __asm__ volatile(""); } while (0)
#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
