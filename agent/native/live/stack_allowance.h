#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace fleetflame {

// Bounds the frames that are walked for stacks that carry no weight of their own, so that it may
// simply refuse. Any thread may call `hasRoom` and `charge`.
class StackAllowance {
 public:
  // An idle JVM gets a quarter of what one busy core does, and more cores get more, up to a few.
  StackAllowance(int64_t framesACpuSecond, int64_t mostSaved)
      : framesACpuSecond_(framesACpuSecond), mostSaved_(mostSaved), frames_(mostSaved) {}

  bool hasRoom() const { return frames_ > 0; }
  void charge(int64_t frames) { frames_ -= frames; }

  // Called by one thread.
  void refill(int64_t elapsedNanos, int64_t processCpuNanos) {
    elapsedNanos = std::min(elapsedNanos, 60 * kSecond);
    const int64_t nanos = std::clamp(processCpuNanos, elapsedNanos / 4, elapsedNanos * kMaxCores);
    frames_ += std::min(mostSaved_ - frames_, nanos * framesACpuSecond_ / kSecond);
  }

 private:
  static constexpr int64_t kMaxCores = 8;

  const int64_t framesACpuSecond_;
  const int64_t mostSaved_;
  std::atomic<int64_t> frames_;
};

}  // namespace fleetflame
