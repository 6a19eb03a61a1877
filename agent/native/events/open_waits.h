#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/system.h"

namespace fleetflame {

// Waits of virtual threads that the thread itself will count when they end. The agent's thread
// takes from a long one what has passed so far, and the end counts only the rest.
class OpenWaits {
 public:
  // A wait that finds its place taken, or whose name is too long, counts when it ends.
  void begin(int64_t threadId, int64_t now, std::string_view lockName) {
    Wait& wait = placeOf(threadId);
    int64_t owner = 0;
    if (lockName.size() >= sizeof(wait.lockName) ||
        (!wait.threadId.compare_exchange_strong(owner, threadId) && owner != threadId)) {
      return;
    }
    wait.lockName[lockName.copy(wait.lockName, lockName.size())] = '\0';
    wait.uncountedSince = wait.begunAt = now;
  }

  // Returns since when the wait is uncounted, or 0 if it had no place.
  int64_t end(int64_t threadId) {
    Wait& wait = placeOf(threadId);
    if (wait.threadId != threadId) return 0;
    const int64_t since = wait.uncountedSince.exchange(0);
    wait.threadId = 0;
    return since;
  }

  bool isLong(int64_t threadId, int64_t now) {
    const Wait& wait = placeOf(threadId);
    return wait.threadId == threadId && now - wait.begunAt >= kLongNanos;
  }

  // Returns the nanoseconds that the caller must now count, or 0 if the wait has ended.
  int64_t take(int64_t threadId, int64_t now, std::string& lockName) {
    Wait& wait = placeOf(threadId);
    int64_t since = wait.uncountedSince;
    if (since == 0 || since >= now || wait.threadId != threadId) return 0;
    lockName.assign(wait.lockName, strnlen(wait.lockName, sizeof(wait.lockName)));
    return wait.uncountedSince.compare_exchange_strong(since, now) ? now - since : 0;
  }

  // For when the ends of some may have been missed.
  void forget() {
    for (size_t i = 0; i < waits_.size(); i++) {
      if (const int64_t threadId = waits_[i].threadId) end(threadId);
    }
  }

 private:
  static constexpr int64_t kLongNanos = 250 * kMillisecond;

  struct Wait {
    std::atomic<int64_t> threadId;
    std::atomic<int64_t> uncountedSince;
    std::atomic<int64_t> begunAt;
    char lockName[104];
  };

  Wait& placeOf(int64_t threadId) { return waits_[threadId % waits_.size()]; }

  LazyArray<Wait> waits_{4096};
};

}  // namespace fleetflame
