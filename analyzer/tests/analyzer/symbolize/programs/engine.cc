#include "probe.h"

namespace app {
struct Engine {
    int load(int size, const char *name) const;
    INLINE void prepare() const { PROBE("inlined"); }
    OUTLINE Engine() { PROBE("constructor"); }
};

namespace {
struct Cache {
    INLINE void grow(long) { PROBE("anonymous-inlined"); }
    OUTLINE void shrink(long) { PROBE("anonymous"); }
};
}  // namespace

static INLINE void check(int) { PROBE("static-inlined"); }
static OUTLINE void scale(int factor) { PROBE(factor == 3 ? "clone" : "other"); }
template <class T> OUTLINE T twice(T value) { PROBE("template"); return value + value; }
extern "C" INLINE void plain_c() { PROBE("extern-c"); }

long table[16];

OUTLINE int Engine::load(int size, const char *) const {
    PROBE("method");
    prepare(); report("call", nullptr, __LINE__);
    Cache().grow(size);
    Cache().shrink(size);
    check(size);
    scale(3);
    plain_c();
    [](int) __attribute__((always_inline)) { PROBE("lambda-inlined"); }(size);
    [](int) OUTLINE { PROBE("lambda"); }(size);
    static int calls[4];
    report("local-variable", &calls[1], 0);
    return twice(size);
}

OUTLINE __attribute__((cold)) void complain() { __asm__ volatile(""); }

OUTLINE void rarely(int count) {
    if (count == 1) {
        complain();
        PROBE("cold");
    }
    PROBE("hot");
}
}  // namespace app

int main(int count, char **words) {
    app::Engine().load(count, words[0]);
    app::rarely(count);
    report("variable", &app::table[3], 0);
}
