#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/hash.h"
#include "output/pprof_writer.h"

namespace fleetflame {

// A tag that a sample lacks is empty.
struct RequestTags {
  std::string_view endpoint;
  std::string traceId;
  std::string spanId;
  std::string rootSpanId;  // The request's own span, if the sample was in one below it.
};

// Says what a Sample::context stands for. Used by the agent's thread only.
class RequestTagger {
 public:
  virtual ~RequestTagger() = default;

  // See lastingContext.
  virtual uint64_t lasting(uint64_t context) = 0;
  // The context of its endpoint alone, as far as that is known now. This and the next may run Java
  // code, so never call them in the middle of a stack walk.
  virtual uint64_t withoutIds(uint64_t context) = 0;
  // When the window is written.
  virtual RequestTags tagsOf(uint64_t context) = 0;
};

struct SampleTotals {
  int64_t count = 0;
  int64_t weight = 0;
};

// The samples of a window that have a context. They wait by request until it is clear whether its
// ids are kept; most then merge by endpoint, so memory does not follow the rate of requests.
class RequestWeights {
 public:
  // A stack with its other labels, which the window keeps.
  using Stack = const std::string*;
  using Write = std::function<void(Stack, const RequestLabels&, const SampleTotals&)>;

  explicit RequestWeights(RequestTagger& tagger) : tagger_(tagger) {}

  // Returns false if there is no room: the sample then goes without tags.
  bool add(Stack stack, uint64_t context, const SampleTotals& totals);
  // Call it once a second: it also keeps the requests that are waited for from being forgotten.
  void settle();
  void finish(PprofWriter& pprof, const Write& write);

 private:
  struct Key {
    Stack stack;
    uint64_t context;
    bool operator==(const Key& other) const {
      return stack == other.stack && context == other.context;
    }
  };
  struct KeyHash {
    size_t operator()(const Key& key) const {
      return mixHash(mixHash(kHashSeed, reinterpret_cast<uintptr_t>(key.stack)), key.context);
    }
  };
  using Weights = std::unordered_map<Key, SampleTotals, KeyHash>;

  static void addTo(Weights& weights, const Key& key, const SampleTotals& totals);

  RequestTagger& tagger_;
  Weights byRequest_;
  Weights byEndpoint_;
};

}  // namespace fleetflame
