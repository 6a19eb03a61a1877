#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "requests/span_table.h"

namespace fleetflame {

// A request whose ids are kept, as a window of requests lists it.
struct KeptRequest {
  SpanIds ids;
  SpanEnd end;
  bool isSlow;
};

// What a sample's context stands for at the end of a window.
struct SampleOwner {
  uint32_t endpoint = 0;
  uint64_t openRequest = 0;       // Set while it has not ended, and so may have no endpoint yet.
  const Span* request = nullptr;  // This and the next are set if its ids are kept.
  const Span* span = nullptr;
};

// Decides which requests keep their ids, and frees the spans that nothing refers to any more. On a
// busy service nearly every sample is of another request, and ids weigh more than samples. Used by
// the agent's thread only.
class KeptRequests {
 public:
  // For each window: of those that end in it, and of those that are open at its end.
  static constexpr size_t kMaxEnded = 32;
  static constexpr size_t kMaxOpen = 32;
  // Of the slowest, and again of the failed.
  static constexpr size_t kMaxPerEndpoint = 4;

  explicit KeptRequests(SpanTable& spans) : spans_(spans) {}

  // Ranks the requests that have ended since the last call, and frees spans. About once a second.
  void sweep(int64_t now);

  // See lastingContext.
  uint64_t lasting(uint64_t sampleContext);

  // Spends the window's budget. Call it after a sweep, and `ownerOf` after it.
  std::vector<KeptRequest> endWindow();
  // With `mayHaveIds` false, the sample goes without them whatever was decided.
  SampleOwner ownerOf(uint64_t sampleContext, bool mayHaveIds = true);

 private:
  // Each is sorted from the slowest down.
  struct Ranking {
    std::vector<Span*> slowest;
    std::vector<Span*> failures;
  };
  struct Found {
    Span* span;
    Span* request;      // Null if it has been freed,
    uint32_t endpoint;  // and then this is all that is known.
  };

  Found use(uint64_t sampleContext);
  void noteEnd(Span& request);
  void pick(Span& request);
  std::vector<Span*> rankedInTurn() const;
  void keepOldestOpen();

  SpanTable& spans_;
  int64_t now_ = 0;
  std::map<uint32_t, Ranking> rankings_;  // By endpoint.
  std::vector<Span*> picked_;
  std::vector<Span*> keptWhileOpen_;  // Those of them that have now ended.
};

}  // namespace fleetflame
