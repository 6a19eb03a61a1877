#include <set>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "requests/endpoint_table.h"
#include "requests/kept_requests.h"
#include "requests/thread_contexts.h"
#include "test/check.h"

namespace fleetflame {
namespace {

// A span table and its keeper, with a clock that moves a second in each sweep.
struct Tracing {
  SpanTable spans{4096};
  KeptRequests kept{spans};
  int64_t now = kSecond;

  uint64_t open(uint64_t trace, bool isSampled = true) {
    return spans.open({{0, trace, trace}, 0, now, isSampled});
  }
  uint64_t serve(uint64_t trace, uint32_t endpoint, int64_t nanos, bool hasFailed = false,
                 bool isSampled = true) {
    const uint64_t request = open(trace, isSampled);
    spans.end(request, {now, nanos, endpoint, hasFailed});
    return request;
  }
  void sweep(int times = 1) {
    while (times-- > 0) kept.sweep(now += kSecond);
  }
  std::set<uint64_t> endWindow() {
    std::set<uint64_t> traces;
    for (const KeptRequest& request : kept.endWindow())
      CHECK(traces.insert(request.ids.traceLow).second);
    return traces;
  }
};

TEST(everyDurationFallsInsideItsBucket) {
  for (int64_t nanos = 0; nanos < bucketStartNanos(kDurationBuckets); nanos += 1 + nanos / 100) {
    const int bucket = durationBucket(nanos);
    CHECK(bucketStartNanos(bucket) <= nanos && nanos < bucketStartNanos(bucket + 1));
  }
  CHECK(durationBucket(INT64_MAX) == kDurationBuckets - 1);
}

TEST(requestsAreCountedExactlyWhileSpansAreReused) {
  constexpr int kThreads = 3;
  constexpr int kRequests = 4000;
  Tracing tracing;
  EndpointTable endpoints;
  std::atomic<int> running{kThreads};
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; i++) {
    threads.emplace_back([&] {
      for (uint64_t n = 1; n <= kRequests; n++) {
        const uint64_t request = tracing.spans.open({{n, n, n}, 0, 0, true});
        const uint32_t endpoint = endpoints.idOf(std::to_string(n % 7));
        endpoints.count(endpoint, 5, n % 4 == 0);
        tracing.spans.end(request, {0, static_cast<int64_t>(n), endpoint, false});
      }
      running--;
    });
  }
  EndpointCounts total;
  for (bool isLast = false; !isLast;) {
    isLast = running == 0;
    tracing.sweep();
    for (const KeptRequest& request : tracing.kept.endWindow())
      CHECK(static_cast<int64_t>(request.ids.span) == request.end.durationNanos);
    for (const auto& [id, counts] : endpoints.takeCounts()) {
      CHECK(counts.failures <= counts.requests && !endpoints.nameOf(id).empty());
      total.requests += counts.requests;
      total.failures += counts.failures;
    }
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(total.requests == int64_t{kThreads} * kRequests && total.failures == total.requests / 4);
  tracing.sweep(4);
  CHECK(tracing.spans.isEmpty());
}

TEST(slowAndFailedRequestsKeepTheirIdsBeforeSampledOnes) {
  Tracing tracing;
  std::vector<uint64_t> busy;
  for (int n = 1; n <= 1000; n++) busy.push_back(tracing.serve(n, 1, n, n == 7, n % 2 == 0));
  tracing.serve(5000, 2, 1, false, false);
  tracing.sweep();
  for (const uint64_t request : busy) tracing.kept.lasting(request);
  const std::set<uint64_t> traces = tracing.endWindow();
  CHECK(traces.size() == KeptRequests::kMaxEnded);
  const std::set<uint64_t> first{7, 997, 998, 999, 1000, 5000};
  CHECK(std::includes(traces.begin(), traces.end(), first.begin(), first.end()));
  for (const uint64_t trace : traces) CHECK(first.count(trace) != 0 || trace % 2 == 0);
  for (size_t i = 0; i < busy.size(); i++) {
    const SampleOwner owner = tracing.kept.ownerOf(busy[i]);
    CHECK(owner.endpoint == 1 && (owner.request != nullptr) == (traces.count(i + 1) != 0));
  }
}

TEST(aRequestThatOutlastsAWindowIsKeptWholeOrNotAtAll) {
  Tracing tracing;
  std::vector<uint64_t> open;
  for (size_t n = 1; n <= KeptRequests::kMaxOpen + 1; n++, tracing.now++)
    open.push_back(tracing.open(n));
  tracing.sweep();
  CHECK(tracing.endWindow().empty());
  for (const uint64_t request : open) {
    const SampleOwner owner = tracing.kept.ownerOf(request);
    CHECK(owner.openRequest == request && (owner.request == nullptr) == (request == open.back()));
    tracing.spans.end(request, {tracing.now, request == open.back() ? 2 * kSecond : 1, 1, false});
  }
  tracing.sweep();
  const std::set<uint64_t> traces = tracing.endWindow();
  CHECK(traces.size() == KeptRequests::kMaxOpen && traces.count(open.size()) == 0);
}

TEST(aRequestLastsWhileAThreadWorksForIt) {
  prepareThreadContexts();
  Tracing tracing;
  const uint64_t request = tracing.serve(1, 3, 1);
  const uint64_t child = tracing.spans.open({{0, 0, 2}, request, tracing.now, true});
  tracing.spans.end(child, {});
  setCurrentContext(child);
  onVirtualThreadUnmount(77);
  CHECK(currentContext() == 0 && contextOfUnmounted(77) == child);
  tracing.sweep();
  tracing.endWindow();
  tracing.sweep(100);
  std::thread([&] {
    onVirtualThreadMount(77);
    CHECK(contextOfThread(currentTid()) == child && contextOfUnmounted(77) == 0);
  }).join();
  CHECK(tracing.kept.lasting(child) == 3);
  tracing.sweep(4);
  CHECK(tracing.spans.isEmpty());
  CHECK(tracing.open(2) != request && tracing.kept.lasting(request) == 0);
  CHECK(tracing.kept.lasting(request | 3U) == 3);
}

TEST(spansThatNeverEndGiveWayOnlyWhenRoomIsShort) {
  Tracing tracing;
  const uint64_t first = tracing.open(1);
  tracing.sweep(700);
  CHECK(tracing.spans.find(first) != nullptr);
  while (tracing.open(2) != 0) continue;
  tracing.sweep();
  CHECK(tracing.spans.find(first) == nullptr);
  CHECK(tracing.spans.open({{}, first, tracing.now, true}) == 0 && tracing.open(3) != 0);
}

}  // namespace
}  // namespace fleetflame
