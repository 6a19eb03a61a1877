#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "hotspot/perf_counters.h"
#include "hotspot/vm_structs.h"

namespace fleetflame {

// The heap in use after the latest collection. It runs no Java code and allocates no object, so
// it also works in a heap that is full. Each number is -1 while it is not known.
//
// Most collectors free memory within a pause, at whose end their spaces are read. ZGC and
// Shenandoah free it between pauses, and tell nobody when they are done: their heap is watched for
// its low points instead.
class HeapUse {
 public:
  HeapUse(const VmStructs& vm, const PerfCounters& counters);

  // Called by the JVM, with the world stopped.
  void onPauseEnd();

  // The rest is for the agent's thread. `watch` returns the nanoseconds until it is due again.
  int64_t watch(int64_t now);
  int64_t takeAfterGcBytes();
  void forget();
  int64_t limitBytes() const { return limitBytes_; }
  int64_t committedBytes() const { return totalMemory_ != nullptr ? totalMemory_() : -1; }

 private:
  // What Runtime.totalMemory and its kin call.
  using MemoryFunction = int64_t (*)();

  // The addresses of two pointers.
  struct Space {
    uintptr_t bottom;
    uintptr_t top;
  };

  void findSpaces(const VmStructs& vm);

  const MemoryFunction totalMemory_;
  const MemoryFunction freeMemory_;
  const bool isConcurrent_;
  int64_t limitBytes_ = -1;
  std::atomic<int64_t> afterGcBytes_{-1};

  Counters usedCounters_;
  std::vector<Space> spaces_;
  Counters collectionCounters_;
  int64_t collectionsSeen_ = -1;

  std::atomic<int> pausesSinceLow_{0};
  int64_t windowLowBytes_ = -1;
  int64_t watchedBytes_ = -1;
  int64_t watchedAt_ = 0;
};

}  // namespace fleetflame
