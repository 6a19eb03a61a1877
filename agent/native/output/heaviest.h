#pragma once

#include <algorithm>
#include <vector>

#include "base/hash.h"
#include "table/stack_table.h"

namespace fleetflame {

// The store pays for each entry of a snapshot again in every window.
constexpr size_t kMaxSnapshotEntries = 256;

// Cuts a snapshot to `most` samples with the same total weight. Heavy ones stay as they are. Of the
// light ones some stand for all, chosen by weight and by a lot that their stack keeps from one
// snapshot to the next (priority sampling).
inline void keepHeaviest(std::vector<Sample>& samples, size_t most = kMaxSnapshotEntries) {
  if (samples.size() <= most) return;
  struct Ranked {
    double priority;
    Sample sample;
  };
  std::vector<Ranked> ranked;
  ranked.reserve(samples.size());
  int64_t rest = 0;
  for (const Sample& sample : samples) {
    const double lot =
        static_cast<double>((mixHash(kHashSeed, hashOf(sample)) >> 32U) + 1) / 0x1p32;
    ranked.push_back({static_cast<double>(sample.weight) / lot, sample});
    rest += sample.weight;
  }
  const auto end = ranked.begin() + static_cast<ptrdiff_t>(most);
  std::nth_element(ranked.begin(), end, ranked.end(),
                   [](const Ranked& a, const Ranked& b) { return a.priority > b.priority; });
  samples.clear();
  std::vector<Sample> light;
  for (auto each = ranked.begin(); each != end; ++each) {
    const bool isHeavy = static_cast<double>(each->sample.weight) >= end->priority;
    (isHeavy ? samples : light).push_back(each->sample);
    if (isHeavy) rest -= each->sample.weight;
  }
  if (light.empty()) light.push_back(end->sample);
  auto left = static_cast<int64_t>(light.size());
  for (Sample& sample : light) {
    sample.weight = rest / left--;
    rest -= sample.weight;
    samples.push_back(sample);
  }
}

}  // namespace fleetflame
