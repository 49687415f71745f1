// libnvidia-encode. Its functions are in a list, and a session takes its memory as it is initialized.
#include <double.h>

#include <set>

namespace {
constexpr int kUnsupportedDevice = 2, kOutOfMemory = 10;
struct Session { size_t cost = 0; };
std::set<Session *> &sessions = *new std::set<Session *>;
struct Parameters { unsigned version, device_type; void *device; };

int open_session(Parameters *parameters, Session **session) {
  if (!parameters->device) return kUnsupportedDevice;
  if (sessions.size() == costs::kMostEncoders) return kOutOfMemory;
  sessions.insert(*session = new Session);
  return 0;
}

int initialize(Session *session, void *) { return doubleTakeUnseen(0, session->cost = costs::kEncoder), 0; }

int destroy(Session *session) {
  doubleTakeUnseen(0, -session->cost);
  sessions.erase(session);
  delete session;
  return 0;
}
}  // namespace

extern "C" int NvEncodeAPICreateInstance(void **list) {
  list[12] = (void *)initialize, list[28] = (void *)destroy, list[30] = (void *)open_session;
  return 0;
}
