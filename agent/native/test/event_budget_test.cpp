#include "events/event_budget.h"

#include <cmath>

#include "base/hash.h"
#include "test/check.h"

namespace fleetflame {
namespace {

TEST(aFloodOfEventsKeepsItsTotalsWithinTheBudget) {
  constexpr int kSeconds = 60;
  constexpr int kFrames = 20;
  EventBudget budget;
  budget.setInterval(100);
  double truth[2] = {};
  double seen[2] = {};
  int64_t cost = 0;
  uint64_t random = 1;
  for (int second = 0; second < kSeconds; second++) {
    for (int i = 0; i < 20000; i++) {
      random = mixHash(random, i);
      const auto amount = static_cast<int64_t>(1 + random % (i % 2 == 0 ? 1000 : 4000));
      const int64_t weight = budget.weigh(amount);
      truth[i % 2] += static_cast<double>(amount);
      seen[i % 2] += static_cast<double>(weight);
      if (weight == 0) continue;
      budget.charge(kFrames);
      cost += kFrames + EventBudget::kSampleCost;
    }
    budget.refill(kSecond, 4 * kSecond);
  }
  CHECK(std::abs(seen[0] / truth[0] - 1) < 0.06 && std::abs(seen[1] / truth[1] - 1) < 0.02);
  const int64_t allowance = EventBudget::kCostPerSecond + 4 * EventBudget::kCostPerCpuSecond;
  CHECK(cost < EventBudget::kMaxCredit + allowance * kSeconds * 11 / 10);

  for (int second = 0; second < 10; second++) budget.refill(kSecond, 4 * kSecond);
  CHECK(budget.weigh(100) == 100);
}

TEST(countedEventsThatTakeTurnsKeepTheirShares) {
  EventBudget budget;
  budget.setInterval(64);
  int64_t seen[4] = {};
  for (int i = 0; i < 640000; i++) seen[i % 4] += budget.weighOne();
  CHECK(seen[0] + seen[1] + seen[2] + seen[3] == 640000);
  for (const int64_t count : seen) CHECK(std::abs(count - 160000) < 12000);
}

}  // namespace
}  // namespace fleetflame
