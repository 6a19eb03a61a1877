#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "base/clock.h"

namespace fleetflame {

// A flag that is set once and can be waited for. On old glibc std::condition_variable waits by the
// wall clock, which can jump.
class Latch {
 public:
  void open() {
    open_ = 1;
    syscall(SYS_futex, &open_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr);
  }

  // Returns whether it is open.
  bool waitUntil(int64_t monotonicNanos) {
    while (open_ == 0) {
      const int64_t left = monotonicNanos - clockNanos(CLOCK_MONOTONIC);
      if (left <= 0) return false;
      const timespec timeout = toTimespec(left);
      syscall(SYS_futex, &open_, FUTEX_WAIT_PRIVATE, 0, &timeout);
    }
    return true;
  }

  bool waitFor(int64_t nanos) { return waitUntil(clockNanos(CLOCK_MONOTONIC) + nanos); }

 private:
  std::atomic<int> open_{0};
};

}  // namespace fleetflame
