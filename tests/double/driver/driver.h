// What the parts of the driver's double share. All of it is guarded by the lock that a `Call` takes.
#pragma once
#define DOUBLE_EXACT_NAMES
#include <cuda.h>
#include <double.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

constexpr int kDevices = 2;
constexpr size_t kPage = 2 << 20;

inline size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }
inline bool is_device(CUdevice device) { return device >= 0 && device < kDevices; }

// Never destroyed, since programs call the driver from their own destructors.
template <class T> T &forever() {
  static T *const value = new T;
  return *value;
}

#define TRY(call) do { if (CUresult error = (call)) return error; } while (0)
#define CHECK(condition, error) do { if (!(condition)) return CUDA_ERROR_##error; } while (0)
#define ENTER Call call; TRY(call.refusal())
#define ENTER_CONTEXT ENTER; CUcontext context; TRY(current_context(&context))

// life.cc
class Call {
  std::unique_lock<std::mutex> lock_;

 public:
  Call();
  CUresult refusal() const;
  // Lets other threads make their calls for a while.
  void pause(unsigned microseconds);
  // Gives up the lock until the driver's thread has run every host function.
  void wait_for_host_functions();
};
void enqueue_host_function(CUhostFn function, void *argument);
void first_use();
// Under DOUBLE_RACES, delays a question so that another thread can end what it is about.
void take_time_to_ask();
// The number in an environment variable.
size_t setting(const char *name, size_t otherwise);

// card.cc
CUresult charge(CUdevice device, size_t bytes);
void refund(CUdevice device, size_t bytes);

// objects.cc. A handle is the address of one of these.
struct Object {
  // Null for what outlives contexts.
  CUcontext context = nullptr;
  CUdevice device = 0;
  // What the card gets back when this goes.
  size_t cost = 0;

  Object();
  Object(const Object &) = delete;
  virtual ~Object();
  // Keeps copies of `value` in the driver's heap blocks and data. None of them is an owner.
  void keep_copies(uintptr_t value);

 private:
  std::vector<std::unique_ptr<uintptr_t[]>> copies_;
};
bool exists(const Object *object);
// Oldest first.
std::vector<Object *> all_objects();
template <class T> bool lives(T *handle) { return exists(handle) && dynamic_cast<T *>((Object *)handle); }
// The real driver follows a dead handle into freed memory, and mostly gets away with it. This one aborts.
[[noreturn]] void dead_handle(const void *handle);
// For a handle that a caller has passed.
template <class T> bool valid(T *handle) {
  if (handle && !lives(handle)) dead_handle(handle);
  return handle;
}

struct CUctx_st : Object {
  bool primary = false, active = true;
  // Another thread is in the call that ends it.
  bool ending = false;
  // A primary context's retains, or another's usage count.
  int uses = 0;
  int greens = 0;
  // The primary context, if this stands for a green one.
  CUcontext view_of = nullptr;
};

// A new object in `context`, at that cost to its card.
template <class T> CUresult create(T **handle, CUcontext context, size_t cost) {
  CHECK(handle, INVALID_VALUE);
  TRY(charge(context->device, cost));
  T *object = *handle = new T;
  object->context = context, object->device = context->device, object->cost = cost;
  return CUDA_SUCCESS;
}

template <class T> CUresult destroy(T *handle) {
  CHECK(valid(handle), INVALID_HANDLE);
  delete handle;
  return CUDA_SUCCESS;
}

// contexts.cc
CUresult current_context(CUcontext *context);
CUresult retain_primary(CUcontext *retained, CUdevice device);
CUresult release_primary(Call &call, CUcontext context);
// Under DOUBLE_RACES, leaves time in which a call that uses the context aborts.
void take_time_to_end(Call &call, CUcontext context);

// addresses.cc. Hands out the lowest free range, so that addresses are soon reused.
class Ranges {
  CUdeviceptr start_, end_;
  std::map<CUdeviceptr, size_t> taken_;

 public:
  Ranges(CUdeviceptr start, size_t bytes) : start_(start), end_(start + bytes) {}
  // 0 if there is no room.
  CUdeviceptr take(size_t bytes);
  void give(CUdeviceptr address) { taken_.erase(address); }
  bool empty() const { return taken_.empty(); }
  size_t size() const { return end_ - start_; }
};
constexpr size_t kAddressSpace = size_t{256} << 30;
// Whole pages that the host can't read.
Ranges &address_space();

// Blocks cut from slabs, each of which costs the card its whole size.
class Slabs {
  size_t unit_;
  std::map<CUdeviceptr, Ranges> slabs_;

 public:
  explicit Slabs(size_t unit) : unit_(unit) {}
  CUresult take(CUdevice device, size_t bytes, CUdeviceptr *address);
  void give(CUdeviceptr address);
  // Releases empty slabs while more than `keep` is reserved.
  void trim(CUdevice device, size_t keep);
  size_t reserved() const;
};

// memory.cc. Anything that is known by its address.
enum class Kind { Device, Managed, Pinned, Registered, Pooled, Graph, Mapping, Imported, Variable };
struct Block : Object {
  const Kind kind;
  const CUdeviceptr address;
  const size_t bytes;
  CUmemoryPool pool = nullptr;
  bool accessible = true;

  Block(Kind kind, CUdeviceptr address, size_t bytes, CUdevice device, CUcontext context);
  ~Block() override;
};
Block *block_around(CUdeviceptr address);
Block *block_at(CUdeviceptr address, Kind kind);
CUresult free_on_device(CUdeviceptr address);

// contents.cc
void forget_contents(CUdeviceptr address, size_t bytes);
// For a call that waits until the card is idle.
void wait_for_kernels();

// virtual_memory.cc. Frees what only descriptors kept, if they have been closed.
void notice_closed_descriptors();

// pools.cc. What every synchronization does.
void trim_pools();

// streams.cc
struct CUstream_st : Object {
  // The graph being captured.
  CUgraph graph = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  pthread_t capturer = {};
  bool invalidated = false, owns_graph = true, non_blocking = false;
  // It waits for work that never ends.
  bool stuck = false;
  ~CUstream_st() override;
};
struct CUevent_st : Object {};
// The stream that a handle stands for, which for the default streams is the current context's.
CUresult resolve(CUstream *stream);

// capture.cc. A call that a capture forbids fails, and spoils the capture.
CUresult refuse_during_capture();

// graphs.cc
struct GraphContent {
  size_t nodes = 0;
  std::map<CUdeviceptr, size_t> allocations;
  std::vector<CUdeviceptr> frees;
};
struct CUgraph_st : Object, GraphContent {
  // Moved children, and the bodies of conditional nodes.
  std::list<CUgraph> parts;
  ~CUgraph_st() override;
  CUresult add_allocation(CUdeviceptr *address, size_t bytes);
  CUresult add_free(CUdeviceptr address);
};
