// A cache that is referenced throughout, beside working memory. It is a leak only without a bound.
// run: capped
// run: capped marks
// run: kept
// expect: growing at=plan bytes=4915200 objects=600 growth.freed=false growth.bytes_per_mark=null held_by.name=plan_cache
// expect: maybe growing in=Cache::insert
// text: rate: .* a second  ▁.*█
// text: held by: global `plan_cache` → block from `main`.* → block from `Cache::insert` \(cache.cc:\d+\) → here
// run: freed marks
// expect: growing at=plan bytes>=4800000 growth.freed=true growth.bytes_per_mark>=100000
// expect: maybe growing in=Cache::insert
// text: a mark .* then freed
#include <map>
#include <vector>

#include "case.h"

struct Cache {
  std::map<int, std::vector<char>> plans;
  size_t limit = -1;

  FRAME void insert(int shape) {
    if (plans.size() == limit) plans.erase(plans.begin());
    auto &plan = plans[shape];
    plan.resize(8192);  // @plan
  }
};

Cache *plan_cache;

int main(int argc, char **argv) {
  plan_cache = new Cache;
  if (is(argv, "capped")) plan_cache->limit = 150;
  for (int step = 0; step < 600; step++) {
    plan_cache->insert(step);
    std::vector<char> scratch(1000 + step % 7 * 50000);
    USE(scratch.data());
    usleep(2000);
    if (argc > 2 && step % 40 == 39) mark("batch");
  }
  if (is(argv, "freed")) delete plan_cache;
}
