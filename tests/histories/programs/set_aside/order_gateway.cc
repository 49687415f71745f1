// Passes orders of 24 kinds through a queue in about 50 ms. The consumer keeps up or falls behind for good;
// or the id of each order goes to a vector; or each kind's handler adds to a journal that nothing trims.
// run: keeps_up
// gate: 0
// run: falls_behind
// gate: 1
// first: order
// run: ids
// gate: 1
// first: id
// run: journal
// gate: 1
// first: journal
#include <cstdio>
#include <deque>
#include <list>
#include <random>
#include <string>
#include <utility>
#include <vector>

std::string mode;
std::deque<std::string> orders;
std::vector<unsigned long> ids;
std::list<std::string> journal;
unsigned long checksum;

[[gnu::noinline]] void note(const std::string &order) {
  if (mode == "journal" && checksum % 41 == 0) journal.push_back(order);  // @journal
}

template <int Kind>
void execute(const std::string &order) {
  for (char c : order) checksum = checksum * 131 + c + Kind;
  note(order);
  checksum++;
}

template <int... Kinds>
std::vector<void (*)(const std::string &)> handlers(std::integer_sequence<int, Kinds...>) {
  return {execute<Kinds>...};
}

int main(int, char **argv) {
  mode = argv[1];
  auto table = handlers(std::make_integer_sequence<int, 24>());
  std::mt19937 random(27);
  for (int tick = 0; tick < 4000; tick++) {
    for (int n = random() % 41; n > 0; n--) orders.emplace_back(150 + random() % 100, 'o');  // @order
    for (int n = mode == "falls_behind" ? 17 : 26; n > 0 && !orders.empty(); n--) {
      table[random() % table.size()](orders.front());
      if (mode == "ids") ids.push_back(checksum);  // @id
      orders.pop_front();
    }
  }
  std::printf("%lu\n", checksum);
}
