#include "requests/endpoint_table.h"

#include "base/text.h"

namespace fleetflame {

uint32_t EndpointTable::idOf(std::string_view name) {
  name = cutText(name.substr(0, name.find('\0')), kMaxNameBytes);
  if (name.empty()) name = "[no name]";
  const std::lock_guard<std::mutex> lock(mutex_);
  if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
  if (named_ == kMaxEndpoints) return kRest;
  const uint32_t id = named_ + 1;
  char* copy = endpoints_[id].name;
  copy[name.copy(copy, name.size())] = '\0';
  ids_.emplace(copy, id);
  named_ = id;
  return id;
}

std::string_view EndpointTable::nameOf(uint32_t id) const {
  if (id == kRest) return "[other]";
  return id != 0 && id <= named_ ? endpoints_[id].name : "";
}

void EndpointTable::count(uint32_t id, int64_t durationNanos, bool hasFailed) {
  if (id == 0 || id > kRest) return;
  Endpoint& endpoint = endpoints_[id];
  endpoint.nanos += durationNanos;
  endpoint.durations[hasFailed ? 1 : 0][durationBucket(durationNanos)]++;
  if (!endpoint.hasCounts) endpoint.hasCounts = true;
}

std::map<uint32_t, EndpointCounts> EndpointTable::takeCounts() {
  std::map<uint32_t, EndpointCounts> all;
  const uint32_t last = named_ == kMaxEndpoints ? kRest : named_.load();
  for (uint32_t id = 1; id <= last; id++) {
    Endpoint& endpoint = endpoints_[id];
    if (!endpoint.hasCounts.exchange(false)) continue;
    EndpointCounts counts;
    for (const int failed : {0, 1}) {
      for (int bucket = 0; bucket < kDurationBuckets; bucket++) {
        std::atomic<uint32_t>& counter = endpoint.durations[failed][bucket];
        if (counter == 0) continue;
        const int64_t requests = counter.exchange(0);
        counts.durations[bucket] += requests;
        counts.requests += requests;
        counts.failures += failed * requests;
      }
    }
    if (counts.requests == 0) continue;
    counts.nanos = endpoint.nanos.exchange(0);
    all.emplace(id, std::move(counts));
  }
  return all;
}

}  // namespace fleetflame
