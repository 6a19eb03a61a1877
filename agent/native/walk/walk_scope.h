#pragma once

#include <atomic>
#include <csetjmp>
#include <csignal>

#include "output/crash_guard.h"

namespace fleetflame {

// Marks the calling thread as walking for as long as it lives, and contains faults in our own
// reads. A fault that it cannot contain, in the JVM's code, is evidence for the crash guard.
class WalkScope {
 public:
  static constexpr int kMaxWalkers = 64;

  // Puts our handlers in front of the JVM's. Call once, after the JVM has installed its own.
  static void installFaultHandlers(CrashGuard& crashGuard);

  // Puts them back if a library has restored the handlers that were there before ours.
  static void keepFaultHandlers();

  explicit WalkScope(int tid);
  ~WalkScope();
  WalkScope(const WalkScope&) = delete;
  WalkScope& operator=(const WalkScope&) = delete;

  // False if kMaxWalkers other threads are walking; then nothing may be read.
  bool entered() const { return index_ >= 0; }

  // Unique among the scopes now alive.
  int index() const { return index_; }

  // Addresses cannot tell: a signal handler may run on another stack.
  bool isNewerThan(const WalkScope& other) const { return number_ > other.number_; }

  // Returns what `read` returns, or false if it faulted. A fault skips destructors, so `read` must
  // own nothing. Calls may nest.
  template <typename Read>
  [[gnu::noinline]] bool guarded(Read read) {
    sigjmp_buf here;
    sigjmp_buf* const outer = recovery_;
    volatile bool succeeded = false;
    if (sigsetjmp(here, 0) == 0) {
      recovery_ = &here;
      std::atomic_signal_fence(std::memory_order_seq_cst);
      succeeded = read();
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    recovery_ = outer;
    return succeeded;
  }

 private:
  static void onFault(int signal, siginfo_t* info, void* context);

  const uint64_t number_;
  int index_ = -1;
  sigjmp_buf* volatile recovery_ = nullptr;
};

}  // namespace fleetflame
