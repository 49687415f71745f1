// Builds an inverted index, then answers queries from it, flat out or as they arrive. `logged` builds a
// large index, and then keeps every answer of a short spell of queries.
// run: dense
// gate: 0
// run: paced
// gate: 0
// run: logged
// gate: 1
// first: log
#include <chrono>
#include <cstdio>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

std::mt19937 generator(5);
std::map<std::string, std::vector<int>> postings;
std::deque<std::string> query_log;

std::string word() { return "term-in-the-corpus-" + std::to_string(generator() % 5000); }

std::string search() {
  std::map<int, int> scores;
  for (int term = 0; term < 6; term++)
    if (auto found = postings.find(word()); found != postings.end())
      for (int document : found->second) scores[document]++;
  std::string answer;
  for (auto [document, score] : scores) answer += std::to_string(document) + ":" + std::to_string(score) + " ";
  return answer;
}

int main(int, char **argv) {
  std::string mode = argv[1];
  int documents = mode == "logged" ? 30000 : 3000;
  for (int document = 0; document < documents; document++)
    for (int i = 0; i < 40; i++) postings[word()].push_back(document);

  size_t sent = 0;
  int queries = mode == "dense" ? 15000 : mode == "paced" ? 1200 : 600;
  for (int i = 0; i < queries; i++) {
    std::string answer = search();
    sent += answer.size();
    if (mode == "logged") query_log.push_back(answer);  // @log
    if (mode == "paced") std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  std::printf("%zu bytes\n", sent);
}
