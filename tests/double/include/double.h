// What the driver's double offers beyond the driver: ways to set the scene, and its own books.
#pragma once
#include <stddef.h>

namespace costs {
constexpr size_t kContext = 526 << 20;
constexpr size_t kStream = 560 << 10;
constexpr size_t kCode = 2 << 20;
constexpr size_t kGraphExec = 4 << 10, kGraphNode = 13 << 10;
constexpr size_t kDecoder = 47 << 20, kEncoder = 30 << 20, kMostEncoders = 12;
}  // namespace costs

struct DoubleCard {
  size_t total, own, others;
};

// What never ends from now on. A call that would wait for it aborts.
enum class Stall { None, Kernel, Everything };

extern "C" {
DoubleCard doubleCard(int device);
// Other processes now hold this much of the card.
void doubleSetOthers(int device, size_t bytes);
// The card loses this much to the process, outside any call that a tracer knows.
void doubleTakeUnseen(int device, size_t bytes);
void doubleStall(Stall);
// How much has been copied from the cards to the host.
size_t doubleBytesRead();
}
