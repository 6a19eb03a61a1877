#include "probes/call_windows.h"

#include "base/text.h"
#include "output/pprof_writer.h"

namespace fleetflame {
namespace {

constexpr ProfileType kCalls{"calls", "count"};
constexpr ProfileType kCallTime{"call_time", "nanoseconds"};
constexpr ProfileType kCallLatency{"call_latency", "count"};
constexpr size_t kMaxNameBytes = 1024;

// It names the method too: summaries keep an exact total for each name, but not for each path.
std::string bucketName(int bucket, std::string_view method) {
  return "[" + std::to_string(bucketStartNanos(bucket)) + "-" +
         std::to_string(bucketStartNanos(bucket + 1)) + " ns in " + std::string(method) + "]";
}

std::string location(PprofWriter& pprof, FrameKind kind, std::string_view name,
                     std::string_view file) {
  std::string bytes;
  appendVarint(bytes, pprof.locationId(kind, pprof.functionId(name, file), 0));
  return bytes;
}

}  // namespace

void writeCallWindows(RunFolder& folder, const WindowTime& time,
                      const std::map<int, MethodCalls>& methods, int64_t callCostNanos) {
  PprofWriter calls(kCalls, 1);
  PprofWriter times(kCallTime, 1);
  PprofWriter latencies(kCallLatency, 1);
  int64_t allCalls = 0;
  int64_t allTimedCalls = 0;
  for (const auto& [id, method] : methods) {
    const std::string_view name = cutText(method.name, kMaxNameBytes);
    const auto frameIn = [&, file = cutText(method.file, kMaxNameBytes)](PprofWriter& pprof) {
      return location(pprof, FrameKind::kJava, name, file);
    };
    if (method.calls > 0) calls.addSample(frameIn(calls), {}, method.calls, method.calls);
    int64_t timedCalls = 0;
    for (const auto& [bucket, count] : method.durations) {
      const std::string leaf =
          location(latencies, FrameKind::kMarker, bucketName(bucket, name), "");
      latencies.addSample(leaf + frameIn(latencies), {}, count, count);
      timedCalls += count;
    }
    if (method.nanos > 0) times.addSample(frameIn(times), {}, timedCalls, method.nanos);
    allCalls += method.calls;
    allTimedCalls += timedCalls;
  }

  const auto write = [&](const ProfileType& type, PprofWriter& pprof, int64_t count) {
    pprof.addTime(time.startNanos, time.durationNanos);
    pprof.addComment("call_cost_nanos", std::to_string(callCostNanos));
    folder.makeRoom(pprof.bytes().size());
    pprof.addComment("dropped_samples_of_type", std::to_string(folder.droppedSamplesOf(type.name)));
    folder.writeWindow(time.sequence, type.name, pprof.bytes(), count);
  };
  write(kCalls, calls, allCalls);
  write(kCallTime, times, allTimedCalls);
  write(kCallLatency, latencies, allTimedCalls);
}

}  // namespace fleetflame
