#pragma once

#include <map>
#include <unordered_set>
#include <vector>

#include "locks/lock_waits.h"
#include "output/function.h"

namespace fleetflame {

// Finds threads that wait for each other's locks in a cycle. Its reads are not of one moment, so a
// cycle counts only once it has been seen at every look for 10 s. Used by the agent's thread only.
class DeadlockWatch {
 public:
  DeadlockWatch(JNIEnv* jni, LockWaits& waits, FrameNamer& namer);

  // Follows these waits, and those of the cycles that it knows, to their holders.
  void look(const std::vector<LockWait>& waits, int64_t now);

  // Adds a sample for each thread of one deadlock that is not yet reported, and returns whether
  // there was one. Call it in the LocalFrame of `look`.
  bool reportOne(int64_t now, const StackTable::Visitor& add);

 private:
  using Cycle = std::vector<LockWait>;
  using ThreadIds = std::vector<int64_t>;

  struct Suspect {
    jweak member;
    int64_t firstSeen;
    int64_t lastSeen;
    bool isReported;
  };

  static ThreadIds idsOf(const Cycle& cycle);
  Cycle cycleFrom(LockWait wait, std::unordered_set<uintptr_t>& followedLocks);
  Cycle cycleOf(const Suspect& suspect);
  bool waitsForever(const LockWait& wait, const FrameBuffer& stack) const;
  bool report(const Cycle& cycle, const Suspect& suspect, const StackTable::Visitor& add);

  JNIEnv* jni_;
  LockWaits& waits_;
  FrameNamer& namer_;
  std::map<ThreadIds, Suspect> suspects_;
};

}  // namespace fleetflame
