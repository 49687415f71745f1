// Smooths 1,500 video frames in about 50 ms. Only the frame before is needed, but two modes keep them all:
// in a global, or in a local of the function that filters.
// run: previous_only
// gate: 0
// run: global_history
// gate: 1
// first: frame
// run: local_history
// gate: 1
// first: frame
#include <cstdio>
#include <random>
#include <string>
#include <vector>

using Frame = std::vector<unsigned char>;
std::vector<Frame> global_history;

std::vector<int> filter(const std::string &mode) {
  std::vector<Frame> local_history;
  auto &history = mode == "global_history" ? global_history : local_history;
  std::vector<int> histogram(256);
  std::mt19937 random(8);
  for (int n = 0; n < 1500; n++) {
    Frame frame(128 * 96);  // @frame
    unsigned light = random();
    for (size_t i = 0; i < frame.size(); i++) {
      frame[i] = ((light + i) % 256 + (n ? history.back()[i] : 0)) / 2;
      histogram[frame[i]]++;
    }
    if (mode == "previous_only") history.clear();
    history.push_back(std::move(frame));
  }
  return histogram;
}

int main(int, char **argv) {
  std::vector<int> histogram = filter(argv[1]);
  FILE *out = std::fopen("histogram.txt", "w");
  for (int count : histogram) std::fprintf(out, "%d\n", count);
  return std::fclose(out);
}
