// Sixty kinds of event each write to one audit trail. Unless it is trimmed, each kind leaves about 16 KiB
// there, and all of them together about 1 MiB.
// run: trimmed
// gate: 0
// run: untrimmed
// gate: 1
// first: audit
#include <cstdio>
#include <deque>
#include <random>
#include <string>
#include <utility>
#include <vector>

std::deque<std::string> trail;
size_t limit;
unsigned long digest;

[[gnu::noinline]] void audit(const std::string &entry) {
  trail.push_back(entry);  // @audit
  if (limit && trail.size() > limit) trail.pop_front();
}

template <int Kind>
void handle(unsigned id) {
  std::vector<unsigned> fields(4000 + Kind, id);
  for (unsigned field : fields) digest = digest * 31 + field;
  audit("event " + std::to_string(Kind) + std::string(200, '.'));
}

template <int... Kinds>
std::vector<void (*)(unsigned)> handlers(std::integer_sequence<int, Kinds...>) {
  return {handle<Kinds>...};
}

int main(int, char **argv) {
  limit = std::string(argv[1]) == "trimmed" ? 600 : 0;
  auto table = handlers(std::make_integer_sequence<int, 60>());
  std::mt19937 random(7);
  for (int i = 0; i < 4800; i++) table[random() % table.size()](i);
  std::printf("%lu\n", digest);
}
