// The register of live objects.
#include <cstdio>

#include "driver.h"

namespace {
// Each object's serial number.
using Register = std::map<const Object *, uint64_t>;
uint64_t objects_made;
volatile uintptr_t recent_values[256];
unsigned values_kept;
}  // namespace

Object::Object() {
  forever<Register>()[this] = ++objects_made;
  keep_copies(uintptr_t(this));
}

Object::~Object() {
  refund(device, cost);
  forever<Register>().erase(this);
}

void Object::keep_copies(uintptr_t value) {
  recent_values[values_kept++ % std::size(recent_values)] = value;
  for (size_t words : {3, 17, 90}) {
    copies_.push_back(std::make_unique<uintptr_t[]>(words));
    copies_.back()[0] = copies_.back()[words - 1] = value;
  }
}

bool exists(const Object *object) { return forever<Register>().count(object); }

void dead_handle(const void *handle) {
  fprintf(stderr, "the driver's double was given the dead handle %p\n", handle);
  abort();
}

std::vector<Object *> all_objects() {
  Register &serials = forever<Register>();
  std::vector<Object *> objects;
  for (auto &entry : serials) objects.push_back(const_cast<Object *>(entry.first));
  std::sort(objects.begin(), objects.end(), [&](Object *a, Object *b) { return serials[a] < serials[b]; });
  return objects;
}
