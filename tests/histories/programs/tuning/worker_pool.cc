// Four threads answer jobs from a bounded queue, and may keep every reply, or the input of each failed job.
// run: plain
// gate: 0
// run: recent_replies
// gate: 0
// run: all_replies
// gate: 1
// first: reply
// run: failed_jobs
// gate: 1
// first: failed
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

std::string mode;
std::mutex guard;
std::condition_variable changed;
std::deque<std::string> jobs, replies, failed;
bool closed;
size_t answered;

void work() {
  for (;;) {
    std::unique_lock lock(guard);
    changed.wait(lock, [] { return closed || !jobs.empty(); });
    if (jobs.empty()) return;
    std::string job = std::move(jobs.front());
    jobs.pop_front();
    changed.notify_all();
    lock.unlock();

    unsigned hash = 0;
    for (int round = 0; round < 8; round++)
      for (char c : job) hash = hash * 31 + c;
    std::string reply = std::to_string(hash) + job.substr(0, 600);

    lock.lock();
    answered++;
    if (mode == "all_replies" || mode == "recent_replies") replies.push_back(reply);  // @reply
    if (mode == "recent_replies" && replies.size() > 1000) replies.pop_front();
    if (mode == "failed_jobs" && hash % 97 == 0) failed.push_back(job);  // @failed
  }
}

int main(int, char **argv) {
  mode = argv[1];
  std::vector<std::thread> workers;
  for (int i = 0; i < 4; i++) workers.emplace_back(work);
  std::mt19937 random(1);
  for (int i = 0; i < 20000; i++) {
    std::string job(1000 + random() % 3000, 'a' + i % 26);
    std::unique_lock lock(guard);
    changed.wait(lock, [] { return jobs.size() < 64; });
    jobs.push_back(std::move(job));
    changed.notify_all();
  }
  {
    std::lock_guard lock(guard);
    closed = true;
  }
  changed.notify_all();
  for (auto &worker : workers) worker.join();
  std::printf("%zu jobs\n", answered);
}
