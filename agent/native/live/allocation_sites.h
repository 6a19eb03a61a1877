#pragma once

#include <jvmti.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "events/event_budget.h"
#include "hotspot/java_threads.h"

namespace fleetflame {

// Tells allocations apart at a small part of the cost of their stacks, and knows whose stacks are
// worth taking: those of a site that is new, or whose objects survive. Any thread may call it.
class AllocationSites {
 public:
  // Both are null if the layout is unknown.
  AllocationSites(const Layout* layout, const JavaThreads* threads)
      : layout_(layout), threads_(threads) {}

  // A hash of the height of the calling thread's stack and the object's rough size. It is nearly
  // free, and many sites share one.
  uint64_t family(JNIEnv* jni, int64_t bytes) const;
  // The family, and a hash of the last few return addresses. Both change when the JIT compiles that
  // code again. With no layout it takes the whole stack, at the cost of `budget`.
  uint64_t site(jvmtiEnv* jvmti, JNIEnv* jni, uint64_t family, EventBudget& budget) const;

  // True while at least one in kObjectsForSurvivor of those that were watched survives.
  bool isPromising(uint64_t family) const { return promised_[family] > 0; }
  void noteObject(uint64_t family) { movePromised(family, -1); }

  bool wantsStack(uint64_t site) const { return takenOf(site) < kStacksOfNewSite; }
  bool hasSurvivors(uint64_t site) const { return takenOf(site) < 0; }
  void noteStack(uint64_t site) { moveTaken(site, 1); }
  void noteSurvivor(uint64_t site) {
    moveTaken(site, -kStacksForSurvivor);
    movePromised(site >> (64 - kFamilyBits), kObjectsForSurvivor);
  }

 private:
  static constexpr unsigned kFamilyBits = 12;
  static constexpr int kObjectsForSurvivor = 32;
  static constexpr int kMostPromised = 4096;
  static constexpr int kStacksOfNewSite = 2;
  static constexpr int kStacksForSurvivor = 4;
  static constexpr int kMostWanted = 16;

  uint64_t hashOfReturnAddresses(JNIEnv* jni) const;
  int takenOf(uint64_t site) const { return taken_[site % taken_.size()]; }
  void moveTaken(uint64_t site, int change);
  void movePromised(uint64_t family, int change);

  const Layout* layout_;
  const JavaThreads* threads_;
  // Stacks taken, less those earned. Sites that share a place, or threads that race for one, only
  // change which stacks are taken.
  std::array<std::atomic<int16_t>, size_t{1} << 16U> taken_{};
  // Objects that survivors have earned for their family.
  std::array<std::atomic<int16_t>, size_t{1} << kFamilyBits> promised_{};
};

}  // namespace fleetflame
