#pragma once

#include <cstdint>

#include "base/memory.h"
#include "hotspot/vm_structs.h"

namespace fleetflame {

// The address of HotSpot's CollectedHeap, or 0.
inline uintptr_t collectedHeap(const VmStructs& vm) {
  const uintptr_t slot = vm.address({"Universe::_collectedHeap"});
  return slot != 0 ? peek(slot) : 0;
}

inline bool isFlagOn(const VmStructs& vm, std::string_view name) {
  const uintptr_t flag = vm.flag(name);
  return flag != 0 && peek<uint8_t>(flag) != 0;
}

// HotSpot's own counts of the collections that have begun. Any thread may read them at any time.
// Shenandoah leaves both at 0.
class Collections {
 public:
  explicit Collections(const VmStructs& vm) {
    const uintptr_t heap = collectedHeap(vm);
    const int offset = vm.offset({"CollectedHeap::_total_collections"});
    if (heap != 0 && offset >= 0) counters_ = heap + offset;
  }

  // Each is -1 if this JVM does not tell.
  int64_t begun() const { return counters_ != 0 ? int64_t{peek<uint32_t>(counters_)} : -1; }

  // Those that cover the old generation: full ones and ZGC's major cycles, but not G1's markings.
  int64_t oldBegun() const {
    if (counters_ == 0) return -1;
    // The tables do not list this counter, which lies right after the other.
    const int64_t old = peek<uint32_t>(counters_ + sizeof(uint32_t));
    return old <= begun() ? old : -1;
  }

 private:
  uintptr_t counters_ = 0;
};

}  // namespace fleetflame
