#pragma once

#include <cstdint>

namespace fleetflame {

constexpr uintptr_t kWord = sizeof(uintptr_t);

// Reads memory that is not ours: it may be unaligned, changing, or gone. Unless the address is
// known to be good, call this only inside WalkScope::guarded.
template <typename T = uintptr_t>
T peek(uintptr_t address) {
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    T value;
  };
  return reinterpret_cast<const volatile Unaligned*>(address)->value;
}

// The part of a thread's stack that is in use.
struct StackRange {
  uintptr_t low;
  uintptr_t high;

  bool holds(uintptr_t address) const {
    return address >= low && address < high && address % kWord == 0;
  }
  uintptr_t read(uintptr_t address) const { return holds(address) ? peek(address) : 0; }
};

}  // namespace fleetflame
