// Start-up, the lock, the driver's own thread, and the end.
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <thread>

#include "driver.h"

namespace {
struct Life {
  std::mutex mutex;
  std::condition_variable idle;
  std::deque<std::pair<CUhostFn, void *>> host_functions;
  CUresult state = CUDA_ERROR_NOT_INITIALIZED;
  bool started = false;
  int doorbell = -1;
};
thread_local bool on_driver_thread;

void serve() {
  Life &life = forever<Life>();
  on_driver_thread = true;
  for (;;) {
    pollfd doorbell = {life.doorbell, POLLIN, 0};
    eventfd_t rings;
    if (poll(&doorbell, 1, 100) > 0) eventfd_read(life.doorbell, &rings);
    std::unique_lock lock(life.mutex);
    for (; !life.host_functions.empty(); life.host_functions.pop_front()) {
      auto [function, argument] = life.host_functions.front();
      lock.unlock();
      function(argument);
      lock.lock();
    }
    life.idle.notify_all();
  }
}

// Each part comes from a stack of its own.
__attribute__((noinline)) void set_up_part(unsigned path, int depth) {
  if (depth == 0) forever<std::deque<void *>>().push_back(malloc(1000));
  else if (path & 1) set_up_part(path >> 1, depth - 1), usleep(0);
  else set_up_part(path >> 1, depth - 1);
  __asm__ volatile("");
}

void start(Life &life) {
  for (size_t part = setting("DOUBLE_SLOW_INIT", 0); part; part--) set_up_part(0, 0), usleep(2000);
  life.state = CUDA_SUCCESS;
  life.doorbell = eventfd(0, EFD_CLOEXEC);
  address_space();
  // The real driver also drops some of its one-time memory.
  void *volatile dropped = calloc(1, 65536);
  dropped = nullptr, (void)dropped;
  std::thread(serve).detach();
  // Whatever was registered earlier, such as the runtime's own teardown, finds the driver gone.
  atexit([] {
    Call call;
    forever<Life>().state = CUDA_ERROR_DEINITIALIZED;
  });
  pthread_atfork([] { forever<Life>().mutex.lock(); }, [] { forever<Life>().mutex.unlock(); }, [] {
    forever<Life>().state = CUDA_ERROR_NOT_INITIALIZED;
    forever<Life>().mutex.unlock();
  });
}
}  // namespace

Call::Call() : lock_(forever<Life>().mutex) {}

CUresult Call::refusal() const { return on_driver_thread ? CUDA_ERROR_NOT_PERMITTED : forever<Life>().state; }

void Call::pause(unsigned microseconds) {
  lock_.unlock();
  usleep(microseconds);
  lock_.lock();
}

void Call::wait_for_host_functions() {
  Life &life = forever<Life>();
  life.idle.wait(lock_, [&] { return life.host_functions.empty(); });
}

void enqueue_host_function(CUhostFn function, void *argument) {
  forever<Life>().host_functions.emplace_back(function, argument);
  eventfd_write(forever<Life>().doorbell, 1);
}

size_t setting(const char *name, size_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoull(text, nullptr, 10) : otherwise;
}

void take_time_to_ask() {
  if (setting("DOUBLE_RACES", 0)) usleep(300);
}

void first_use() {
  static size_t part = setting("DOUBLE_SLOW_FIRST_USE", 0);
  for (; part; part--) set_up_part(part, 10), usleep(2000);
}

CUresult cuInit(unsigned flags) {
  CHECK(flags == 0, INVALID_VALUE);
  CHECK(!setting("DOUBLE_NO_DEVICE", 0), NO_DEVICE);
  Call call;
  Life &life = forever<Life>();
  if (!life.started) life.started = true, start(life);
  return call.refusal();
}

CUresult cuDriverGetVersion(int *version) {
  CHECK(version, INVALID_VALUE);
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  CHECK(name, INVALID_VALUE);
#define NAMED(code) case CUDA_##code: *name = "CUDA_" #code; return CUDA_SUCCESS;
  switch (error) {
    NAMED(SUCCESS)
    NAMED(ERROR_INVALID_VALUE)
    NAMED(ERROR_OUT_OF_MEMORY)
    NAMED(ERROR_NOT_INITIALIZED)
    NAMED(ERROR_DEINITIALIZED)
    NAMED(ERROR_NO_DEVICE)
    NAMED(ERROR_INVALID_DEVICE)
    NAMED(ERROR_INVALID_IMAGE)
    NAMED(ERROR_INVALID_CONTEXT)
    NAMED(ERROR_FILE_NOT_FOUND)
    NAMED(ERROR_INVALID_HANDLE)
    NAMED(ERROR_ILLEGAL_STATE)
    NAMED(ERROR_NOT_FOUND)
    NAMED(ERROR_NOT_READY)
    NAMED(ERROR_CONTEXT_IS_DESTROYED)
    NAMED(ERROR_HOST_MEMORY_ALREADY_REGISTERED)
    NAMED(ERROR_HOST_MEMORY_NOT_REGISTERED)
    NAMED(ERROR_NOT_PERMITTED)
    NAMED(ERROR_NOT_SUPPORTED)
    NAMED(ERROR_STREAM_CAPTURE_UNSUPPORTED)
    NAMED(ERROR_STREAM_CAPTURE_INVALIDATED)
  }
  *name = nullptr;
  return CUDA_ERROR_INVALID_VALUE;
}
