#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/clock.h"
#include "base/hash.h"

namespace fleetflame {

// Chooses which events get a stack, so that their cost is bounded however many there are, and
// weighs the chosen so that totals stay true. Any thread may call `weigh` and `charge`.
class EventBudget {
 public:
  // Cost is counted in frames walked, of a microsecond or two each. A sample's thread and class
  // cost a few more. The allowance grows with the CPU that the process uses, up to a few cores.
  static constexpr int64_t kSampleCost = 5;
  static constexpr int64_t kCostPerSecond = 200;
  static constexpr int64_t kCostPerCpuSecond = 600;
  static constexpr int64_t kMaxCores = 8;
  // What a quiet JVM saves up, so that a short burst is seen in full.
  static constexpr int64_t kMaxCredit = 70000;

  // A type whose frames are cheaper to walk has that many shares of the allowance.
  explicit EventBudget(int64_t shares = 1)
      : shares_(shares),
        maxCredit_(std::max(kMaxCredit, shares * 2 * kMaxCores * kCostPerCpuSecond)),
        overdraft_(std::max(kOverdraft, shares * kCostPerCpuSecond)),
        credit_(maxCredit_) {}

  void setInterval(int64_t interval) { interval_ = interval; }

  // What one sample now stands for.
  int64_t step() const { return interval_ << doublings_; }

  // The weight to record for an event of this size, or 0 to skip it. Small events are added up,
  // and the one that takes the sum past a multiple of the step stands for the whole step.
  int64_t weigh(int64_t amount) {
    const int64_t step = interval_ << doublings_;
    if (amount >= step) return amount;
    return static_cast<int64_t>(sum_.fetch_add(amount) % step) + amount >= step ? step : 0;
  }

  // The same for events that are counted. One of each step is chosen, at a random place in it: at a
  // fixed place, a loop that has two kinds of event in turn would show only one.
  int64_t weighOne() {
    const auto length = static_cast<uint64_t>(step());
    if (length == 1) return 1;
    const uint64_t number = sum_++;
    const uint64_t chosen = mixHash(mixHash(kHashSeed, number / length), length) % length;
    return number % length == chosen ? static_cast<int64_t>(length) : 0;
  }

  void charge(int frames) { spend(frames + kSampleCost); }

  void spend(int64_t cost) {
    spent_ += cost;
    if (credit_.fetch_sub(cost) >= cost) return;
    credit_ += overdraft_;
    doublings_ = std::min(doublings_ + 1, kMaxDoublings);
  }

  // Called by one thread, about once a second.
  void refill(int64_t elapsedNanos, int64_t processCpuNanos) {
    elapsedNanos = std::min(elapsedNanos, 60 * kSecond);
    const int64_t allowance =
        (elapsedNanos * kCostPerSecond +
         std::min(processCpuNanos, elapsedNanos * kMaxCores) * kCostPerCpuSecond) /
        kSecond * shares_;
    credit_ += std::clamp<int64_t>(maxCredit_ - credit_, 0, allowance);
    int64_t expected = std::max(spent_.exchange(0), allowance / 16 + 1);
    while (doublings_ > 0 && (expected *= 2) < allowance) doublings_ = std::max(doublings_ - 1, 0);
  }

 private:
  static constexpr int64_t kOverdraft = 3000;  // More than the deepest stack costs.
  static constexpr int kMaxDoublings = 24;

  const int64_t shares_;
  const int64_t maxCredit_;
  const int64_t overdraft_;
  std::atomic<int64_t> interval_{1};
  std::atomic<int> doublings_{0};
  std::atomic<uint64_t> sum_{0};
  std::atomic<int64_t> credit_;
  std::atomic<int64_t> spent_{0};
};

}  // namespace fleetflame
