#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/duration_buckets.h"
#include "base/system.h"

namespace fleetflame {

// The requests of one endpoint that ended in one window.
struct EndpointCounts {
  std::map<int, int64_t> durations;  // Requests, by bucket.
  int64_t requests = 0;
  int64_t failures = 0;
  int64_t nanos = 0;
};

// Numbers a JVM's endpoints from 1, and counts their requests exactly. For any thread.
class EndpointTable {
 public:
  static constexpr uint32_t kMaxEndpoints = 500;
  static constexpr size_t kMaxNameBytes = 200;
  // All endpoints past the limit.
  static constexpr uint32_t kRest = kMaxEndpoints + 1;

  // Takes a lock, so callers remember the answer.
  uint32_t idOf(std::string_view name);
  // Empty for an id that was never given out.
  std::string_view nameOf(uint32_t id) const;

  void count(uint32_t id, int64_t durationNanos, bool hasFailed);
  // Since the last call, by id.
  std::map<uint32_t, EndpointCounts> takeCounts();

 private:
  struct Endpoint {
    char name[kMaxNameBytes + 1];
    std::atomic<bool> hasCounts;
    std::atomic<int64_t> nanos;
    // Of those that did not fail, and of those that did: one step counts a request and its failure.
    std::atomic<uint32_t> durations[2][kDurationBuckets];
  };

  LazyArray<Endpoint> endpoints_{kRest + 1};
  std::atomic<uint32_t> named_{0};
  std::mutex mutex_;
  std::unordered_map<std::string_view, uint32_t> ids_;
};

}  // namespace fleetflame
