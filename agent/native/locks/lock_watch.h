#pragma once

#include <vector>

#include "locks/deadlock_watch.h"
#include "locks/running_holders.h"
#include "output/recorder.h"

namespace fleetflame {

// Looks from outside at the threads that wait for locks, while the type lock is on. It writes the
// types lock_holder and deadlock. Used by the agent's thread only, and never destroyed.
class LockWatch {
 public:
  static constexpr ProfileType kHolderType{"lock_holder", "nanoseconds"};
  static constexpr ProfileType kDeadlockType{"deadlock", "count"};

  // Throws a Refusal.
  LockWatch(JNIEnv* jni, const LockSampler& locks, OutsideWalker& walker, FrameNamer& namer,
            Recorder holders, Recorder deadlocks);

  // Looks if that is due, and returns when to call it again, by the monotonic clock.
  int64_t collect(int64_t now);
  void writeWindow(const WindowSpan& span);
  void abandonWindows();
  // What is known to be missing, or "".
  std::string problem() const;

 private:
  // Returns whether any thread waits.
  bool look(int64_t now, int64_t weightNanos);
  void sampleHolder(const std::vector<const LockWait*>& ofOneLock, int64_t nanosEach);

  JNIEnv* jni_;
  LockWaits waits_;
  DeadlockWatch deadlockWatch_;
  RunningHolders running_;
  Recorder holders_;
  Recorder deadlocks_;
  std::vector<Frame> frames_;
  int64_t lastLook_ = 0;
  int64_t nextLook_ = 0;
  int64_t nextSettling_ = 0;
  int64_t contendedUntil_ = 0;
  int64_t usualCostNanos_ = 0;
};

}  // namespace fleetflame
