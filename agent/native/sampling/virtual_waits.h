#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "events/lock_sampler.h"
#include "sampling/thread_state.h"
#include "walk/outside_walker.h"

namespace fleetflame {

// The time that virtual threads spend off their carriers, for wall and for lock. In each round the
// agent's thread looks at them all, or at as many as it can afford. They pay nothing themselves.
class VirtualWaits {
 public:
  // A type that is off has no function.
  struct Outputs {
    StackTable::Visitor addWall;
    StackTable::Visitor addLock;
    LockSampler* locks = nullptr;
  };

  // With no walker, JVMTI gives the stacks, and wall must be off.
  VirtualWaits(jvmtiEnv* jvmti, JNIEnv* jni, OutsideWalker* walker);

  // The next round counts from now.
  void start();
  // Returns false, having done nothing, while the program has no virtual threads.
  bool round(int64_t intervalNanos, const Outputs& outputs);
  int64_t takeFailedWallSamples() { return std::exchange(failedWallSamples_, 0); }
  // What is known to be missing, or "".
  std::string problem() const;

 private:
  // Returns false if the thread moved while it was looked at.
  bool look(jobject thread, int64_t nanos, const Outputs& outputs);
  void lookAtPinned(jobject thread, const Outputs& outputs);
  void askPinned(jobject thread, const Outputs& outputs);
  bool walkWithJvmti(jobject thread, FrameBuffer& out) const;
  void addOpenWait(jobject thread, Sample sample, const Outputs& outputs);
  std::string poolOf(jobject thread) const;
  void fitBudget(int64_t costNanos, int64_t allowanceNanos, bool wasCut);

  jvmtiEnv* jvmti_;
  JNIEnv* jni_;
  OutsideWalker* walker_;
  const std::unique_ptr<VirtualThreads> ownThreads_;
  VirtualThreads& threads_;
  const std::unique_ptr<WaitClassifier> classifier_;
  const int ownTid_;
  std::vector<Frame> frames_;
  VirtualThreads::Slice slice_;
  int64_t now_ = 0;
  int64_t creditNanos_;
  int64_t failedWallSamples_ = 0;
};

}  // namespace fleetflame
