#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "sampling/shared_stacks.h"
#include "sampling/thread_timers.h"
#include "walk/stack_walker.h"
#include "walk/vm_walker.h"

namespace fleetflame {

// Where each Java thread spends elapsed time. It sends no signal and stops no thread, so it cannot
// disturb a blocking call. In each round, the agent's thread looks at every thread:
// - One that is outside Java code (waiting, in a native method, in the VM) has Java frames that
// hold
//   still, and the agent's thread walks them. Until its CPU clock moves, they are not walked again.
// - One that is in Java code is owed the time, and its next CPU signal there supplies the stack.
class WallSampler {
 public:
  using Add = StackTable::Visitor;

  WallSampler(const JavaThreads& threads, const VmWalker& walker, FrameCache& cache,
              ThreadTimers& timers);

  // The agent's thread calls these.
  void start();
  // Returns the nanoseconds until the next round.
  int64_t round(int64_t intervalNanos, const Add& add);
  // Adds all that is held back, and returns the failed samples since the last call.
  int64_t endWindow(bool isLast, const Add& add);

  // Called in the CPU signal's handler, with the sample that it has just taken.
  void payDebt(TimedThread& thread, uintptr_t pc, WalkScope& scope, Sample sample, bool isWhole);

 private:
  // What the agent's thread knows of the thread in the same place of ThreadTimers.
  struct Watch {
    int tid = 0;
    SharedStacks::Stack* stack = nullptr;  // Where it stands, unless it has moved.
    MachineFrame anchor{};
    int64_t count = 0;  // This and the next are yet to be added, to `stack`.
    int64_t nanos = 0;
    int64_t uncheckedNanos = 0;
    int64_t nextCheck = 0;
    int64_t stillSince = 0;
    int64_t cpuNanos = 0;
    int64_t owedSince = 0;
    bool isWhole = true;
    uint32_t nameVersion = 0;
    std::string name;
  };

  void look(TimedThread& thread, Watch& watch, WalkScope& scope, int64_t nanos, const Add& add);
  bool hasNotRun(Watch& watch) const;
  bool walk(uintptr_t address, const JavaThread& state, WalkScope& scope, Watch& watch,
            FrameBuffer& out) const;
  void addHeld(Watch& watch, const Add& add);
  void leaveStack(Watch& watch, const Add& add);
  void writeOffDebts(TimedThread& thread, const Watch& watch, const Add& add);

  const JavaThreads& threads_;
  const VmWalker& walker_;
  FrameCache& cache_;
  ThreadTimers& timers_;
  const int ownTid_;
  StackTable paid_;
  SharedStacks stacks_;
  std::vector<Watch> watches_;
  std::vector<Frame> frames_;
  int64_t now_ = 0;
  int64_t drainedAt_ = 0;
  int64_t usualCostNanos_ = 0;
  uint64_t random_ = 0;
  std::atomic<int64_t> failedSamples_{0};
};

}  // namespace fleetflame
