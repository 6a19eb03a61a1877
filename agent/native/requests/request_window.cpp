#include "requests/request_window.h"

#include <algorithm>
#include <string>

#include "base/clock.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr ProfileType kRequests{"requests", "count"};

void addMarker(PprofWriter& pprof, const std::string& name, const SampleLabels& labels,
               int64_t count, int64_t weight) {
  std::string location;
  appendVarint(location, pprof.locationId(FrameKind::kMarker, pprof.functionId(name, ""), 0));
  pprof.addSample(location, labels, count, weight);
}

LabelIds labelIn(PprofWriter& pprof, const char* key, std::string_view value) {
  return {pprof.stringId(key), pprof.stringId(value)};
}

void addCounts(PprofWriter& pprof, std::string_view endpoint, const EndpointCounts& counts) {
  const SampleLabels labels{labelIn(pprof, "endpoint", endpoint)};
  for (const auto& [bucket, requests] : counts.durations) {
    addMarker(pprof,
              "[" + std::to_string(bucketStartNanos(bucket)) + "-" +
                  std::to_string(bucketStartNanos(bucket + 1)) + " ns]",
              labels, requests, requests);
  }
  if (counts.failures > 0) addMarker(pprof, "[failed]", labels, counts.failures, counts.failures);
  if (counts.nanos > 0) addMarker(pprof, "[duration]", labels, 1, counts.nanos);
}

void addKept(PprofWriter& pprof, std::string_view endpoint, const KeptRequest& request,
             int64_t windowStartNanos) {
  const SpanIds& ids = request.ids;
  const SampleLabels labels{labelIn(pprof, "endpoint", endpoint),
                            labelIn(pprof, "trace_id", toHex(ids.traceHigh) + toHex(ids.traceLow)),
                            labelIn(pprof, "span_id", toHex(ids.span))};
  const std::string name = std::string("[kept") + (request.isSlow ? " slow" : "") +
                           (request.end.hasFailed ? " failed" : "") + "]";
  addMarker(pprof, name, labels, 1, std::max<int64_t>(request.end.durationNanos, 1));
  addMarker(pprof, "[kept end]", labels, 1,
            std::max<int64_t>((request.end.atNanos - windowStartNanos) / kMillisecond, 1));
}

}  // namespace

RequestWindows::RequestWindows(RunFolder& folder) : folder_(folder) {}

void RequestWindows::write(const WindowSpan& span, int64_t now, EndpointTable& endpoints,
                           const std::vector<KeptRequest>& kept) {
  const std::map<uint32_t, EndpointCounts> counts = endpoints.takeCounts();
  if (counts.empty() && kept.empty()) return;
  int64_t requests = 0;
  for (const auto& [id, each] : counts) requests += each.requests;
  folder_.droppedSamplesOf(kRequests.name);  // Makes its counter while there is memory.
  try {
    PprofWriter pprof(kRequests, 1);
    for (const auto& [id, each] : counts) addCounts(pprof, endpoints.nameOf(id), each);
    for (const KeptRequest& request : kept)
      addKept(pprof, endpoints.nameOf(request.end.endpoint), request, now - span.durationNanos);
    pprof.addTime(span.startNanos, span.durationNanos);
    folder_.makeRoom(pprof.bytes().size());
    pprof.addComment("dropped_samples_of_type",
                     std::to_string(folder_.droppedSamplesOf(kRequests.name)));
    folder_.writeWindow(sequence_++, kRequests.name, pprof.bytes(), requests);
  } catch (const std::bad_alloc&) {
    folder_.countDropped(kRequests.name, requests);
    throw;
  }
}

}  // namespace fleetflame
