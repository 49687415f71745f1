// Each way in which PyTorch's allocator comes to refuse a tensor, and the story that the report tells of it.
// library: -cudart shared -lcuda
// needs: double
// run: leak
// status: 1
// expect: growing memory=device at=kept bytes>=7GiB
// expect: maybe growing memory=host
// expect: failures story=leak cause=limit limit.kind=pool objects=1 error=null count=1
// text: \Agpuleak: \d leaks?, .*, out of memory: .*\n  The program ran out of memory on GPU 0, at a pool's own limit
// run: one-step
// status: 1
// expect: failures story=large-request at=kept bytes=5184000000 holders.at=scores count=1
// text: \Agpuleak: no leaks, out of memory: .*\n.*\n  Why: one large request, for 4.8 GiB at
// run: full
// status: 1
// expect: failures story=working-set pool_space.in_use=8000MiB pool_space.largest_free=0 count=1
// run: fragmented
// status: 1
// expect: failures story=fragmentation pool_space.in_use=4000MiB pool_space.largest_free=100MiB count=1
// text: had 3.9 GiB free, but its largest free block was 100.0 MiB.*\n  PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
// run: fragmented in-pieces
// status: 1
// expect: failures story=fragmentation pool_space.largest_free=100MiB count=1
// run: DOUBLE_CAPACITY_MIB=8704 full whole-card
// status: 1
// expect: failures story=working-set cause=this-process error=CUDA_ERROR_OUT_OF_MEMORY bytes=400MiB objects=1 count=1
// expect: no failures api=cudaMalloc
// run: DOUBLE_CAPACITY_MIB=8704 full whole-card in-pieces
// status: 1
// expect: failures story=working-set bytes=400MiB objects=1 recovered=0 count=1
// expect: no failures api=cuMemCreate
// run: DOUBLE_CAPACITY_MIB=8704 DOUBLE_OTHERS_MIB=8000 crowded whole-card
// status: 1
// expect: failures story=other-processes count=1
// text: Why: other processes on the card, which held 7.8 GiB
// run: DOUBLE_CAPACITY_MIB=8704 recovered whole-card
// status: 1
// expect: failures objects=1 recovered=1 count=1
// text: \Agpuleak: no leaks: 
// run: DOUBLE_CAPACITY_MIB=8704 recovered whole-card in-pieces
// status: 1
// expect: failures objects=1 recovered=1 count=1
// text: \Agpuleak: no leaks: 
// run: DOUBLE_CAPACITY_MIB=8704 SLOW_PIECES=1 recovered whole-card in-pieces
// status: 1
// text: \Agpuleak: no leaks: 
// expect: failures objects=1 recovered=1 count=1
// run: caught
// status: 1
// expect: failures went_on=true count=1
// text: \Agpuleak: no leaks: 
#ifdef LIBRARY
#include "_caching_allocator.h"
#else
#include <algorithm>
#include <string>

#include "../cuda/gpu_case.h"

void *(*take)(size_t);
void (*give)(void *);
void *kept[1000], *scratch[2];

// Like an uncaught exception, a refusal ends the program with all that it holds.
#define OR_EXIT(block) ((block) ?: (exit(1), nullptr))

FRAME void *attention(size_t length) {
  scratch[0] = OR_EXIT(take(length * 256));
  scratch[1] = OR_EXIT(take(length * length * 4));  // @scores
  void *weights = OR_EXIT(take(length * length * 4));  // @kept
  for (void *&block : scratch) give(block), block = nullptr;
  return weights;
}

FRAME void fill() {
  for (int i = 0; i < 80; i++) kept[i] = OR_EXIT(take(100 * MiB));
  // Some work shows that these are not growth.
  for (int step = 0; step < 20000; step++) give(attention(64));
}

int main(int argc, char **argv) {
  const auto has = [&](std::string word) { return std::find(argv, argv + argc, word) != argv + argc; };
  void *library = dlopen("./libpart.so", RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library);
  take = decltype(take)(dlsym(library, "take"));
  give = decltype(give)(dlsym(library, "give"));
  ((void (*)(size_t, bool))dlsym(library, "configure"))(has("whole-card") ? SIZE_MAX : 8192 * MiB, has("in-pieces"));

  for (int step = 0; has("leak"); step++) kept[step] = attention(2048);
  if (has("one-step")) {
    for (int step = 0; step <= 300; step++) give(attention(step < 300 ? 2048 : 36000));
  }
  if (has("fragmented")) give(take(8000 * MiB));
  if (has("full") || has("fragmented") || has("recovered")) fill();
  for (int i = 0; i < 80; i++) {
    if (has("recovered") || (has("fragmented") && i % 2)) give(kept[i]), kept[i] = nullptr;
  }
  if (has("caught")) {
    REQUIRE(!take(9000 * MiB));
    for (int step = 0; step < 100000; step++) give(attention(64 + step % 512));
  } else {
    give(OR_EXIT(take(400 * MiB)));
  }
  // It fails for a reason of its own.
  return 1;
}
#endif
