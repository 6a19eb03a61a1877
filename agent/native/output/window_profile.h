#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/pair_map.h"
#include "output/function.h"
#include "output/pprof_writer.h"
#include "output/request_weights.h"
#include "table/stack_table.h"

namespace fleetflame {

// One window of one profile type. Frames are named as they arrive, while their classes are still
// loaded, and nothing outlives the window: that is what keeps the agent's memory flat.
class WindowProfile {
 public:
  static constexpr size_t kDefaultBudgetBytes = size_t{16} << 20U;

  WindowProfile(const ProfileType& type, int64_t period, FrameNamer& namer,
                size_t budgetBytes = kDefaultBudgetBytes, RequestTagger* tagger = nullptr);

  // A sample with no frames, or a new one past the budget, goes to [stack table full].
  void add(const Sample& sample);

  // See RequestWeights::settle.
  void settleRequests() {
    if (byRequest_) byRequest_->settle();
  }

  // Writes the samples. Call it once; the caller adds time and comments.
  PprofWriter& finish();

  int64_t count() const { return count_; }
  int64_t overflowCount() const { return overflowCount_; }

 private:
  struct KnownFunction {
    FrameKind kind;
    uint32_t id;
    std::vector<LineStart> lines;
    std::vector<InlinedSource> inlinedSources;
  };
  struct InlinedLocation {
    uint32_t copy;
    uint32_t caller;
  };

  bool tryAdd(const Sample& sample, bool mayGrow);
  uint32_t newLocation(const Frame& frame);
  uint32_t functionId(std::string_view name, std::string_view file);
  bool withinBudget() const;

  PprofWriter writer_;
  FrameNamer& namer_;
  size_t budgetBytes_;
  uint32_t threadKey_;
  uint32_t classKey_;
  size_t heldBytes_ = 0;
  PairMap locations_;  // To a location id, or a marked index into inlinedLocations_.
  std::vector<InlinedLocation> inlinedLocations_;
  std::unordered_map<uintptr_t, KnownFunction> functions_;
  // The key is the SampleLabels, then the location ids as varints. The totals are of the samples
  // that have no context.
  std::unordered_map<std::string, SampleTotals> stacks_;
  std::optional<RequestWeights> byRequest_;
  std::string key_;
  int64_t count_ = 0;
  int64_t overflowCount_ = 0;
};

}  // namespace fleetflame
