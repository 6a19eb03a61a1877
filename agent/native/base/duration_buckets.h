#pragma once

#include <algorithm>
#include <cstdint>

namespace fleetflame {

// One bucket for each nanosecond up to 32, then sixteen for each power of two. The last is open.
constexpr int kDurationBuckets = 688;

inline int64_t bucketStartNanos(int bucket) {
  const int shift = std::max(0, bucket / 16 - 1);
  return static_cast<int64_t>(bucket - 16 * shift) << shift;
}

inline int durationBucket(int64_t nanos) {
  if (nanos < 32) return static_cast<int>(std::max<int64_t>(nanos, 0));
  const int shift = 59 - __builtin_clzll(nanos);
  return std::min(16 * shift + static_cast<int>(nanos >> shift), kDurationBuckets - 1);
}

}  // namespace fleetflame
