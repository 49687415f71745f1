// Loads a road graph and plans routes on it, flat out or paced. Two modes also load a 16 MiB traffic table
// six times, and either replace the old one or keep it.
// run: dense
// gate: 0
// run: paced
// gate: 0
// run: replace_traffic
// gate: 0
// run: keep_traffic
// gate: 1
// first: traffic
#include <cstdio>
#include <queue>
#include <random>
#include <string>
#include <unistd.h>
#include <unordered_set>
#include <vector>

constexpr int kTowns = 50000;
std::vector<std::vector<int>> roads;
std::vector<std::vector<float>> traffic;

double explore(int start) {
  std::unordered_set<int> seen{start};
  std::queue<int> frontier({start});
  double cost = 0;
  for (; !frontier.empty() && seen.size() < 800; frontier.pop())
    for (int town : roads[frontier.front()])
      if (seen.insert(town).second) {
        frontier.push(town);
        cost += traffic.empty() ? 1 : traffic.back()[town * 80];
      }
  return cost;
}

int main(int, char **argv) {
  std::string mode = argv[1];
  std::mt19937 random(25);
  for (int town = 0; town < kTowns; town++) {
    roads.emplace_back();
    for (int i = 0; i < 5; i++) roads.back().push_back(random() % kTowns);
  }
  double total = 0;
  for (int trip = 0; trip < (mode == "paced" ? 700 : 4200); trip++) {
    if (trip % 700 == 0 && (mode == "replace_traffic" || mode == "keep_traffic")) {
      if (mode == "replace_traffic") traffic.clear();
      traffic.emplace_back(4 << 20, 1 + trip * 0.001f);  // @traffic
    }
    total += explore(random() % kTowns);
    if (mode == "paced") usleep(3000);
  }
  std::printf("%.0f\n", total);
}
