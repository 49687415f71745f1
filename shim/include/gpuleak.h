/* Calls that a program may make to gpuleak. It needs no link to gpuleak, and without it they do
 * nothing. For C99 and C++. With a glibc older than 2.34, link with -ldl. */
#ifndef GPULEAK_H
#define GPULEAK_H

#include <dlfcn.h>
#include <stddef.h>

/* Looks a function up once. A weak reference would not do: in a program that is not position
 * independent, the linker resolves one to null for good. The null handle is RTLD_DEFAULT. */
#define GPULEAK_CALL_(name, parameters, arguments)                       \
  do {                                                                   \
    static void *known_;                                                 \
    void *found_ = __atomic_load_n(&known_, __ATOMIC_RELAXED);           \
    if (!found_) {                                                       \
      found_ = dlsym(NULL, name);                                        \
      if (!found_) found_ = ((void)dlerror(), (void *)&known_);          \
      __atomic_store_n(&known_, found_, __ATOMIC_RELAXED);               \
    }                                                                    \
    if (found_ != (void *)&known_) {                                     \
      void(*function_) parameters;                                       \
      __builtin_memcpy(&function_, &found_, sizeof function_);           \
      function_ arguments;                                               \
    }                                                                    \
  } while (0)

/* Takes a labelled checkpoint. The first one ends warm-up. */
static inline void gpuleak_mark(const char *label) { GPULEAK_CALL_("gpuleak_mark", (const char *), (label)); }

/* `chunk`, which was just allocated, is now part of the pool's reserve. */
static inline void gpuleak_pool_reserve(const char *pool, void *chunk, size_t bytes) {
  GPULEAK_CALL_("gpuleak_pool_reserve", (const char *, void *, size_t), (pool, chunk, bytes));
}

/* `chunk` is about to be freed, with any blocks that are still in it. */
static inline void gpuleak_pool_release(const char *pool, void *chunk) {
  GPULEAK_CALL_("gpuleak_pool_release", (const char *, void *), (pool, chunk));
}

/* The pool is handing out `block`. */
static inline void gpuleak_pool_alloc(const char *pool, void *block, size_t bytes) {
  GPULEAK_CALL_("gpuleak_pool_alloc", (const char *, void *, size_t), (pool, block, bytes));
}

/* The pool has got `block` back. Call this before another thread can be given it. */
static inline void gpuleak_pool_free(const char *pool, void *block) {
  GPULEAK_CALL_("gpuleak_pool_free", (const char *, void *), (pool, block));
}

/* What this thread allocates between these two is the pool's bookkeeping, and owns no block. They nest. */
static inline void gpuleak_pool_enter(const char *pool) { GPULEAK_CALL_("gpuleak_pool_enter", (const char *), (pool)); }
static inline void gpuleak_pool_leave(const char *pool) { GPULEAK_CALL_("gpuleak_pool_leave", (const char *), (pool)); }

#undef GPULEAK_CALL_
#endif
