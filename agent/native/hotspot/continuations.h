#pragma once

#include <jvmti.h>

#include <atomic>
#include <cstdint>

namespace fleetflame {

// The landmarks at which a virtual thread's frames end. Both are 0 until the JVM announces them.
class Continuations {
 public:
  void onClassPrepare(jvmtiEnv* jvmti, jclass loaded);
  void onStub(const char* name, uintptr_t start);

  // The id of Continuation.enterSpecial. Below it are the carrier's frames.
  bool isEntry(uintptr_t methodId) const { return methodId != 0 && methodId == entry_; }

  // A resumed thread has only its newest frames on the stack, and the last of them returns here.
  bool isReturnBarrier(uintptr_t pc) const { return pc != 0 && pc == returnBarrier_; }

 private:
  std::atomic<uintptr_t> entry_{0};
  std::atomic<uintptr_t> returnBarrier_{0};
};

}  // namespace fleetflame
