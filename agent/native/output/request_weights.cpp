#include "output/request_weights.h"

#include "requests/context.h"

namespace fleetflame {
namespace {

// An entry takes about 64 bytes.
constexpr size_t kMaxEntries = 65536;

}  // namespace

void RequestWeights::addTo(Weights& weights, const Key& key, const SampleTotals& totals) {
  SampleTotals& sum = weights[key];
  sum.count += totals.count;
  sum.weight += totals.weight;
}

bool RequestWeights::add(Stack stack, uint64_t sampleContext, const SampleTotals& totals) {
  const Key key{stack, tagger_.lasting(sampleContext)};
  Weights& weights = context::hasSpan(key.context) ? byRequest_ : byEndpoint_;
  if (key.context == 0 || (weights.size() >= kMaxEntries && weights.count(key) == 0)) return false;
  addTo(weights, key, totals);
  return true;
}

void RequestWeights::settle() {
  for (auto entry = byRequest_.begin(); entry != byRequest_.end();) {
    const bool needsRoom = byRequest_.size() > kMaxEntries / 2;
    const uint64_t lasting = needsRoom ? tagger_.withoutIds(entry->first.context)
                                       : tagger_.lasting(entry->first.context);
    if (context::hasSpan(lasting)) {
      ++entry;
    } else {
      addTo(byEndpoint_, {entry->first.stack, lasting}, entry->second);
      entry = byRequest_.erase(entry);
    }
  }
}

void RequestWeights::finish(PprofWriter& pprof, const Write& write) {
  const auto label = [&](const char* key, std::string_view value) {
    return value.empty() ? LabelIds{} : LabelIds{pprof.stringId(key), pprof.stringId(value)};
  };
  std::unordered_map<uint64_t, RequestLabels> known;
  for (const Weights* weights : {&byRequest_, &byEndpoint_}) {
    for (const auto& [key, totals] : *weights) {
      const auto [labels, isNew] = known.try_emplace(key.context);
      if (isNew) {
        const RequestTags tags = tagger_.tagsOf(key.context);
        labels->second = {label("endpoint", tags.endpoint), label("trace_id", tags.traceId),
                          label("span_id", tags.spanId), label("root_span_id", tags.rootSpanId)};
      }
      write(key.stack, labels->second, totals);
    }
  }
}

}  // namespace fleetflame
