#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "sampling/run_queue_share.h"
#include "sampling/shared_stacks.h"
#include "sampling/thread_state.h"
#include "sampling/thread_timers.h"
#include "walk/outside_walker.h"

namespace fleetflame {

// Where each Java thread spends elapsed time. It sends no signal and stops no thread, so it cannot
// disturb a blocking call. In each round, the agent's thread looks at every thread:
// - One that is outside Java code (waiting, in a native method, in the VM) has Java frames that
//   hold still, and the agent's thread walks them. Until it has run, they are not walked again.
// - One that is in Java code is owed the time, and its next CPU signal there supplies the stack.
class WallSampler {
 public:
  using Add = StackTable::Visitor;

  WallSampler(OutsideWalker& walker, ThreadTimers& timers);

  // The agent's thread calls these.
  void start();
  // Returns the nanoseconds that should pass before the next round.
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
    uint64_t context = 0;
    ThreadState state = ThreadState::kRunning;
    bool isWhole = true;
    uint32_t nameVersion = 0;
    int64_t count = 0;  // This and the next are yet to be added, to `stack`.
    int64_t nanos = 0;
    int64_t uncheckedNanos = 0;
    int64_t nextCheck = 0;
    int64_t stillSince = 0;
    int64_t cpuNanos = 0;
    int64_t owedSince = 0;
    uint64_t owedIn = 0;  // The context in which it was last seen with no stack.
    RunQueueShare runQueue;
    double runnableRounds = 0;  // Rounding left over from earlier rounds.
    std::string name;
  };

  void prefetch(size_t place) const;
  void look(TimedThread& thread, Watch& watch, WalkScope& scope, int64_t nanos, const Add& add);
  // Adds the time to the stack that is held, and returns true, if the thread is still there.
  bool stays(Watch& watch, int64_t& nanos) const;
  bool walk(uintptr_t address, const JavaThread& state, WalkScope& scope, Watch& watch,
            FrameBuffer& out) const;
  bool isAt(uintptr_t address, const MachineFrame& anchor, WalkScope& scope) const;
  ThreadState stateOutsideJava(const JavaThread& state, const FrameBuffer& frames, Watch& watch,
                               WalkScope& scope);
  ThreadState runningOrRunnable(Watch& watch);
  void owe(WallDebt& debt, Watch& watch, int64_t nanos);
  void addHeld(Watch& watch, const Add& add);
  void leaveStack(Watch& watch, const Add& add);
  static void writeOff(WallDebt& debt, const Watch& watch, const Add& add);

  const JavaThreads& threads_;
  OutsideWalker& walker_;
  ThreadTimers& timers_;
  const int ownTid_;
  const int anchorOffset_;
  WaitClassifier classifier_;
  StackTable paid_;
  SharedStacks stacks_;
  std::vector<Watch> watches_;
  std::vector<Frame> frames_;
  int64_t now_ = 0;
  int64_t drainedAt_ = 0;
  int64_t usualCostNanos_ = 0;
  int64_t runQueueReadAt_ = 0;
  double lastRunQueueShare_ = 0;
  std::atomic<int64_t> failedSamples_{0};
};

}  // namespace fleetflame
