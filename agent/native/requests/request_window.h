#pragma once

#include <cstdint>
#include <vector>

#include "output/recorder.h"
#include "requests/endpoint_table.h"
#include "requests/kept_requests.h"

namespace fleetflame {

// Writes the type `requests`; see docs/spool.md.
class RequestWindows {
 public:
  explicit RequestWindows(RunFolder& folder);

  // Writes nothing if no request has ended. The window ends at `now`, by the monotonic clock.
  void write(const WindowSpan& span, int64_t now, EndpointTable& endpoints,
             const std::vector<KeptRequest>& kept);

 private:
  RunFolder& folder_;
  int64_t sequence_ = 0;
};

}  // namespace fleetflame
