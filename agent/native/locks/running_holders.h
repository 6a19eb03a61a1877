#pragma once

#include <array>
#include <atomic>
#include <map>
#include <string>

#include "table/stack_table.h"
#include "walk/walk_scope.h"

namespace fleetflame {

// A thread in Java code cannot be walked from outside. So the time that others waited for it is
// shared among the CPU samples that find a thread holding the same lock.
class RunningHolders {
 public:
  // Four bytes, and the value that they must have. One at address 0 always holds.
  struct Proof {
    uintptr_t at = 0;
    uint32_t value = 0;
  };

  // There is one, and it is never destroyed: a signal handler may always be using it.
  RunningHolders();

  // The agent's thread calls these.
  void owe(uintptr_t lock, const std::string& lockClass, int64_t nanos);
  void watch(uintptr_t lock, int tid, Proof holds, Proof isMounted);
  // Pays the debts that have samples. With `isLast`, the rest is written off and watching ends.
  void settle(bool isLast, const StackTable::Visitor& add);

  // Called in the CPU signal's handler, with the sample that it has just taken.
  static void offer(int tid, WalkScope& scope, Sample sample);

 private:
  struct Watch {
    std::atomic<int> tid;
    std::atomic<uintptr_t> lock;
    std::atomic<uintptr_t> at[2];
    std::atomic<uint32_t> value[2];
  };
  struct UnassignedWait {
    std::string lockClass;
    int64_t looks = 0;
    int64_t nanos = 0;
  };

  std::array<Watch, 64> watches_{};
  StackTable samples_;
  std::map<uintptr_t, UnassignedWait> unassigned_;
};

}  // namespace fleetflame
