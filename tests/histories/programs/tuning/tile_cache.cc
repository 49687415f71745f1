// Serves map tiles through a cache. `lru` is full after a third of the requests. `few_keys` never evicts,
// but has seen nearly all 2,000 tiles by then. `new_keys` never evicts, and has no end of tiles.
// run: lru
// gate: 0
// run: few_keys
// gate: 0
// run: new_keys
// gate: 1
// first: tile
#include <cstdio>
#include <list>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

using Tile = std::vector<unsigned char>;

class Cache {
 public:
  explicit Cache(size_t capacity) : capacity_(capacity) {}

  const Tile &get(unsigned key) {
    if (auto found = index_.find(key); found != index_.end()) {
      order_.splice(order_.begin(), order_, found->second);
      return order_.front().second;
    }
    Tile tile(4096);  // @tile
    for (size_t i = 0; i < tile.size(); i++) tile[i] = key * i >> 3;
    order_.emplace_front(key, std::move(tile));
    index_[key] = order_.begin();
    if (capacity_ && order_.size() > capacity_) {
      index_.erase(order_.back().first);
      order_.pop_back();
    }
    return order_.front().second;
  }

 private:
  size_t capacity_;
  std::list<std::pair<unsigned, Tile>> order_;
  std::unordered_map<unsigned, decltype(order_)::iterator> index_;
};

int main(int, char **argv) {
  std::string mode = argv[1];
  Cache cache(mode == "lru" ? 4000 : 0);
  std::mt19937 random(2);
  unsigned long sum = 0;
  for (int i = 0; i < 40000; i++) {
    unsigned keys = mode == "few_keys" ? 2000 : random() % 10 < 7 ? 100 : 1u << 30;
    const Tile &tile = cache.get(random() % keys);
    std::string response(tile.begin(), tile.end());
    for (char c : response) sum = sum * 33 + c;
  }
  std::printf("%lu\n", sum);
}
