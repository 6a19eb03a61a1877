#pragma once

#include <cstdint>
#include <ctime>

namespace fleetflame {

constexpr int64_t kMillisecond = 1000000;
constexpr int64_t kSecond = 1000 * kMillisecond;

// Returns -1 for a clock that does not exist, such as that of a thread that has ended.
inline int64_t clockNanos(clockid_t clock) {
  timespec now{};
  if (clock_gettime(clock, &now) != 0) return -1;
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline timespec toTimespec(int64_t nanos) {
  return {nanos / kSecond, nanos % kSecond};
}

// The kernel's encoding of a thread's CPU clock. libc only offers it for a pthread_t.
inline clockid_t threadCpuClock(int tid) {
  return static_cast<clockid_t>((~static_cast<unsigned>(tid) << 3U) | 6U);
}

}  // namespace fleetflame
