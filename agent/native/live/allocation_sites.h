#pragma once

#include <jni.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "hotspot/java_threads.h"

namespace fleetflame {

// Tells allocations apart at a small part of the cost of their stacks, and knows whose stacks are
// worth taking: those of a site that is new, or whose objects survive. Any thread may call it.
class AllocationSites {
 public:
  AllocationSites(const Layout& layout, const JavaThreads& threads)
      : layout_(layout), threads_(threads) {}

  // A hash of the calling thread's last few return addresses, the height of its stack, and the
  // object's rough size. It changes when the JIT compiles that code again.
  uint64_t current(JNIEnv* jni, int64_t bytes) const;

  bool wantsStack(uint64_t site) const { return takenOf(site) < kStacksOfNewSite; }
  bool hasSurvivors(uint64_t site) const { return takenOf(site) < 0; }
  void noteStack(uint64_t site) { moveTaken(site, 1); }
  void noteSurvivor(uint64_t site) { moveTaken(site, -kStacksForSurvivor); }

 private:
  static constexpr int kStacksOfNewSite = 2;
  static constexpr int kStacksForSurvivor = 4;
  static constexpr int kMostWanted = 16;

  int takenOf(uint64_t site) const { return taken_[site % taken_.size()]; }
  void moveTaken(uint64_t site, int change);

  const Layout& layout_;
  const JavaThreads& threads_;
  // Stacks taken, less those earned. Sites that share a place, or threads that race for one, only
  // change which stacks are taken.
  std::array<std::atomic<int16_t>, size_t{1} << 16U> taken_{};
};

}  // namespace fleetflame
