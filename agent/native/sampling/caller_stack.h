#pragma once

#include <atomic>
#include <csignal>

#include "sampling/thread_timers.h"
#include "symbols/libraries.h"
#include "walk/stack_walker.h"

namespace fleetflame {

// What a thread needs to take its own stack. It is the signal handler's, and usable once the
// sampler has been configured with a type that takes such stacks.
struct CallerWalker {
  const Layout& layout;
  const StackWalker& stacks;
  const Libraries& libraries;
  const ThreadTimers& timers;
  const LazyArray<Frame>& frameBuffers;
  // By the low bits of a thread's id, where among the timers it was last found.
  mutable std::atomic<uint16_t> places[4096]{};
};

// The calling thread's native and Java frames, from the caller of the agent's code down. Like a
// signal handler it never locks, allocates or calls the JVM, so it is safe wherever a hook can be
// called. JVMTI is not: it can hang a virtual thread that is being mounted, for one.
class CallerStack {
 public:
  explicit CallerStack(const CallerWalker& walker);
  ~CallerStack();
  CallerStack(const CallerStack&) = delete;
  CallerStack& operator=(const CallerStack&) = delete;

  // Has a count of 1 and no weight. What it points to lives as long as this does.
  Sample& sample() { return sample_; }

  // False if one of the frames is a [walk failed] marker.
  bool isWhole() const { return isWhole_; }

  // Leaves out frames at the leaf's end, but never the last.
  void dropLeaves(int count);

  // For reading the frames' methods. It is held until this ends, so call nothing that may block.
  WalkScope& scope() { return scope_; }

 private:
  const int tid_;
  WalkScope scope_;
  sigset_t signalMask_{};
  char kernelName_[24] = {};
  Sample sample_;
  bool isWhole_ = false;
};

}  // namespace fleetflame
