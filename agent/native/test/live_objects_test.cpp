#include "live/live_objects.h"

#include <cmath>
#include <map>
#include <set>
#include <string>

#include "base/clock.h"
#include "output/heaviest.h"
#include "test/check.h"

namespace fleetflame {
namespace {

constexpr int64_t kMaxPinnedBytes = 1000;

// A heap whose objects are numbers. A stack's frames all have its number as their id.
struct Heap : ObjectWatcher, FrameNamer {
  bool isCollected(void* reference) override { return dead.count(idOf(reference)) != 0; }
  void release(void* reference) override { CHECK(held.erase(idOf(reference)) == 1); }
  void onFirstSurvival(uint64_t /*site*/) override {}
  Function describe(const Frame& frame) override {
    return {FrameKind::kJava, "f" + std::to_string(frame.id), "", {}};
  }
  static uintptr_t idOf(void* reference) { return reinterpret_cast<uintptr_t>(reference); }

  uintptr_t allocate(uint64_t site, uintptr_t stack, int64_t weight, int depth = 1,
                     int64_t pinnedBytes = 0) {
    held.insert(++last);
    const std::vector<Frame> frames(stack != 0 ? depth : 0, Frame::java(stack, 0));
    objects.add({reinterpret_cast<void*>(last), weight, 0, now, site, pinnedBytes},
                {{}, frames.data(), static_cast<int>(frames.size())});
    return last;
  }

  // By the leaf's name and the age.
  std::map<std::string, int64_t> snapshot(int64_t nowNanos = 0) {
    objects.sweep(now);
    std::map<std::string, int64_t> weights;
    objects.snapshot(nowNanos, [&](const Sample& sample) {
      const bool isMarker = sample.frames->type == Frame::Type::kMarker;
      const std::string name = isMarker ? "none" : objects.stacks().describe(*sample.frames).name;
      weights[name + " " + sample.label->value] += sample.weight;
    });
    return weights;
  }

  std::set<uintptr_t> held, dead;
  uintptr_t last = 0;
  CollectionCounts now{UINT32_MAX, UINT32_MAX};
  LiveObjects objects{*this, *this, {3, 2, 2, 5}, kMaxPinnedBytes};
};

using Weights = std::map<std::string, int64_t>;

TEST(anObjectCountsOnceItHasSurvivedAndIsConfirmedByOldCollections) {
  Heap heap;
  heap.allocate(1, 1, 10);
  const uintptr_t garbage = heap.allocate(2, 2, 100);
  heap.allocate(3, 3, 1000);
  CHECK(heap.snapshot().empty());
  heap.dead.insert(garbage);
  CHECK(heap.snapshot() == Weights{{"f1 seconds-unconfirmed", 10}});
  heap.now.old += 2;
  CHECK(heap.snapshot(120 * kSecond) == Weights{{"f1 minutes", 10}, {"f3 minutes", 1000}});
  heap.objects.clear();
  CHECK(heap.held.empty() && heap.objects.stacks().heldBytes() == 0);
}

TEST(theDeathOfAPromotedObjectConfirmsOlderOnes) {
  Heap heap;
  heap.allocate(1, 1, 1);
  const uintptr_t promoted = heap.allocate(2, 2, 10);
  heap.allocate(3, 3, 100);
  heap.now.all += 5;
  CHECK(heap.snapshot().count("f1 seconds-unconfirmed") == 1);
  heap.dead.insert(promoted);
  CHECK(heap.snapshot() == Weights{{"f1 seconds", 1}, {"f3 seconds-unconfirmed", 100}});
}

TEST(onlyASurvivorOfTheSameSiteLendsItsStack) {
  Heap heap;
  heap.allocate(1, 0, 1);
  heap.dead.insert(heap.allocate(1, 9, 1000));
  heap.allocate(1, 1, 2);
  heap.allocate(1, 2, 4);
  heap.allocate(1, 0, 8);
  heap.allocate(2, 0, 16);
  heap.now.old += 2;
  CHECK(heap.snapshot() == Weights{{"f1 seconds", 3}, {"f2 seconds", 12}, {"none seconds", 16}});
}

TEST(fewPinnedObjectsAreWatchedAndOnlyAnOldCollectionCountsThem) {
  Heap heap;
  for (int i = 0; i < 100; i++) heap.allocate(1, 1, 100, 1, 100);
  heap.objects.keepWithinLimits();
  CHECK(heap.held.size() * 100 <= kMaxPinnedBytes);
  heap.dead.insert(heap.allocate(2, 2, 100));
  heap.now.all += 3;
  CHECK(heap.snapshot().empty());
  heap.dead.insert(heap.allocate(2, 2, 100, 1, 100));
  CHECK(std::abs(heap.snapshot()["f1 seconds"] - 10000) < 10);
}

TEST(aLargeHeapIsThinnedAndKeepsItsTotals) {
  Heap heap;
  constexpr int64_t kObjects = 40000;
  for (int64_t i = 1; i <= kObjects; i++) {
    // A tenth is of one site. The rest has more deep stacks than fit.
    const uintptr_t site = i % 10 == 0 ? 1 : 2 + i % 4999;
    heap.allocate(site, site, 4096, 100);
    if (i % 2000 != 0) continue;
    heap.objects.keepWithinLimits();
    CHECK(heap.objects.size() <= LiveObjects::kMaxObjects);
    CHECK(heap.objects.stacks().heldBytes() <= LiveObjects::kMaxStackBytes);
  }
  heap.now.old += 2;
  Weights weights = heap.snapshot();
  double total = 0;
  for (const auto& [name, weight] : weights) total += static_cast<double>(weight);
  CHECK(weights.size() <= kMaxSnapshotEntries && heap.held.size() == heap.objects.size());
  CHECK(std::abs(total / (kObjects * 4096) - 1) < 0.05);
  CHECK(std::abs(static_cast<double>(weights["f1 seconds"]) / (kObjects * 409.6) - 1) < 0.05);
}

}  // namespace
}  // namespace fleetflame
