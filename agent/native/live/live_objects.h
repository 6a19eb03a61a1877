#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "symbols/kept_stacks.h"

namespace fleetflame {

// A place in the history of the heap: its collections, and those of them that cover the old
// generation. The JVM's counters have 32 bits, and may wrap.
struct CollectionCounts {
  uint32_t all = 0;
  uint32_t old = 0;

  bool operator==(const CollectionCounts& other) const {
    return all == other.all && old == other.old;
  }
};

// How far a collector's counts must have moved before an object has surely been through them.
struct CollectionLags {
  uint32_t survivedAfterAny;
  uint32_t survivedAfterOld;
  uint32_t confirmedAfterOld;
  uint32_t promotedAfterAny = UINT32_MAX;
};

struct LiveObject {
  void* reference;  // A weak one.
  int64_t weight;
  int64_t bornNanos;
  CollectionCounts bornAfter;
  uint64_t site;  // The same for objects that may have the same stack.
  // Its size, if it is of those that only an old collection frees once they have a weak reference.
  int64_t pinnedBytes = 0;
  KeptStacks::Stack* stack = nullptr;  // Most objects die young, so only some have theirs taken.
  bool hasSurvived = false;
  bool isPromoted = false;
  bool isConfirmed = false;  // It has outlived a collection of the old generation.
};

// What LiveObjects needs of the JVM, and tells its sampler.
class ObjectWatcher {
 public:
  virtual ~ObjectWatcher() = default;
  virtual bool isCollected(void* reference) = 0;
  virtual void release(void* reference) = 0;
  virtual void onFirstSurvival(uint64_t site) = 0;
};

// A bounded sample of the objects that are not yet collected. Used by the agent's thread only.
class LiveObjects {
 public:
  static constexpr size_t kMaxObjects = 8192;
  static constexpr size_t kMaxStackBytes = size_t{4} << 20U;

  LiveObjects(ObjectWatcher& watcher, FrameNamer& namer, const CollectionLags& lags,
              int64_t maxPinnedBytes)
      : watcher_(watcher), stacks_(namer), lags_(lags), maxPinnedBytes_(maxPinnedBytes) {}

  // In the order of allocation. `stack` has no frames if none was taken. It owns the reference
  // from here on, unless it throws.
  void add(LiveObject object, const Sample& stack);

  // Forgets what has been collected, and learns what has survived. Read `now` before the call.
  void sweep(const CollectionCounts& now);

  // Thins objects and stacks out until they fit. Totals stay true on average.
  void keepWithinLimits();

  // Adds the objects that have survived a collection, by stack, class and age.
  void snapshot(int64_t nowNanos, const StackTable::Visitor& add) const;

  void clear();

  size_t size() const { return objects_.size(); }
  KeptStacks& stacks() { return stacks_; }

 private:
  void drop(LiveObject& object);
  void removeDropped();
  using Cost = std::function<double(const LiveObject&)>;
  void thinObjects(const Cost& costOf, double limit, double roomForSites);
  void thinStacks();
  // From 0 to 1.
  double nextRandom();

  ObjectWatcher& watcher_;
  KeptStacks stacks_;
  const CollectionLags lags_;
  const int64_t maxPinnedBytes_;
  std::vector<LiveObject> objects_;
  uint64_t random_ = 1;
};

}  // namespace fleetflame
