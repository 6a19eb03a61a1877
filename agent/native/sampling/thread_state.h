#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "hotspot/layout.h"
#include "table/stack_table.h"
#include "walk/walk_scope.h"

namespace fleetflame {

enum class ThreadState : uint8_t { kRunning, kRunnable, kLock, kIo, kSleep, kIdle };

inline constexpr Label kThreadStateLabels[] = {
    {"thread_state", "running"}, {"thread_state", "runnable"}, {"thread_state", "lock"},
    {"thread_state", "io"},      {"thread_state", "sleep"},    {"thread_state", "idle"},
};

inline const Label* labelOf(ThreadState state) {
  return &kThreadStateLabels[static_cast<size_t>(state)];
}

// What a method says of a thread that waits in it.
enum class MethodRole : uint8_t {
  kPlumbing,  // The rest of the JDK.
  kIoCall,    // At the leaf only: its callers take locks too.
  // Ways to wait. Of several in one stack, the later here tells more.
  kPark,
  kTimedPark,
  kSynchronizer,
  kCondition,
  kQueue,
  kSleep,
  kIoPark,
  kSelect,
  kNextTask,
  kRunsTask,   // An executor's call of a task.
  kOwnLambda,  // A lambda's class, which only passes the call on.
  // The application and its libraries.
  kOwn,
  kOwnEntry,
  kOwnLoop,
  kOwnPool,
};

// The class is named as inside the JVM, such as "java/lang/Thread".
MethodRole roleOf(std::string_view className, std::string_view method);

// Whether a thread whose leaf is this native method waits.
bool isWaitingCall(MethodRole leaf);

// What a waiting thread waits for. `roles` are of its frames, leaf first.
ThreadState stateOfWait(const std::vector<MethodRole>& roles, bool isInRequest);

// Tells the same from frames. Used by the agent's thread only.
class WaitClassifier {
 public:
  explicit WaitClassifier(const Layout& layout) : layout_(layout) {}

  MethodRole roleOfFrame(const Frame& frame, WalkScope& scope);
  ThreadState stateOf(const FrameBuffer& frames, WalkScope& scope, bool isInRequest);

 private:
  const Layout& layout_;
  std::unordered_map<uintptr_t, MethodRole> known_;
  std::vector<MethodRole> roles_;
};

}  // namespace fleetflame
