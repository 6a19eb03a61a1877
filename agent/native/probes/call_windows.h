#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/duration_buckets.h"
#include "output/spool.h"

namespace fleetflame {

// What one method did in one window.
struct MethodCalls {
  std::string name;
  std::string file;
  int64_t calls = 0;
  int64_t nanos = 0;
  std::map<int, int64_t> durations;  // Timed calls, by bucket.
};

struct WindowTime {
  int64_t sequence;
  int64_t startNanos;
  int64_t durationNanos;
};

// Writes the types calls, call_time and call_latency; see docs/probes.md.
void writeCallWindows(RunFolder& folder, const WindowTime& time,
                      const std::map<int, MethodCalls>& methods, int64_t callCostNanos);

}  // namespace fleetflame
