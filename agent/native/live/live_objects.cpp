#include "live/live_objects.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/clock.h"
#include "base/hash.h"
#include "output/heaviest.h"

namespace fleetflame {
namespace {

constexpr int64_t kLeastPinnedObjects = 4;

struct Age {
  int64_t belowNanos;
  Label confirmed;
  Label unconfirmed;
};

// store/live-snapshots.ts tells the two kinds apart by the suffix.
constexpr Age kAges[] = {
    {60 * kSecond, {"age", "seconds"}, {"age", "seconds-unconfirmed"}},
    {3600 * kSecond, {"age", "minutes"}, {"age", "minutes-unconfirmed"}},
    {86400 * kSecond, {"age", "hours"}, {"age", "hours-unconfirmed"}},
    {INT64_MAX, {"age", "days"}, {"age", "days-unconfirmed"}},
};

const Label* ageOf(const LiveObject& object, int64_t nowNanos) {
  const Age* age = kAges;
  while (nowNanos - object.bornNanos >= age->belowNanos) age++;
  return object.isConfirmed ? &age->confirmed : &age->unconfirmed;
}

}  // namespace

void LiveObjects::add(LiveObject object, const Sample& stack) {
  // Room is made first, so that running out of memory leaves no stack without a user.
  if (objects_.size() == objects_.capacity()) objects_.reserve(objects_.size() * 2 + 256);
  if (stack.depth > 0) object.stack = stacks_.keep(stack);
  objects_.push_back(object);
}

// The counts alone are slow to prove survival, since they also count collections that are under
// way. But if an object is gone, a collection has looked at all that were allocated before it;
// and if it had been promoted, that was a collection of the old generation.
void LiveObjects::sweep(const CollectionCounts& now) {
  bool isLaterOneGone = false;
  bool isLaterPinnedOneGone = false;
  bool isLaterOldOneGone = false;
  for (auto object = objects_.rbegin(); object != objects_.rend(); ++object) {
    const bool isPinned = object->pinnedBytes > 0;
    if (watcher_.isCollected(object->reference)) {
      drop(*object);
      isLaterOneGone = true;
      isLaterPinnedOneGone |= isPinned;
      isLaterOldOneGone |= object->isPromoted;
      continue;
    }
    // Signed, since an object can be newer than `now`.
    const int64_t all = static_cast<int32_t>(now.all - object->bornAfter.all);
    const int64_t old = static_cast<int32_t>(now.old - object->bornAfter.old);
    object->isPromoted |= all >= lags_.promotedAfterAny;
    object->isConfirmed |=
        old >= lags_.confirmedAfterOld || isLaterOldOneGone || (isPinned && isLaterPinnedOneGone);
    const bool hasSurvived =
        isPinned ? object->isConfirmed
                 : isLaterOneGone || all >= lags_.survivedAfterAny || old >= lags_.survivedAfterOld;
    if (hasSurvived && !std::exchange(object->hasSurvived, true))
      watcher_.onFirstSurvival(object->site);
  }
  removeDropped();
}

void LiveObjects::keepWithinLimits() {
  thinObjects([](const LiveObject&) { return 1.0; }, kMaxObjects, kMaxObjects / 16.0);
  // A few objects are let in whatever their size, or a huge one would seldom be seen.
  const auto pinnedBytesOf = [&](const LiveObject& object) {
    const int64_t bytes = std::min(object.pinnedBytes, maxPinnedBytes_ / kLeastPinnedObjects);
    return object.isConfirmed ? 0 : static_cast<double>(bytes);
  };
  const auto maxPinnedBytes = static_cast<double>(maxPinnedBytes_);
  thinObjects(pinnedBytesOf, maxPinnedBytes, maxPinnedBytes);
  if (stacks_.heldBytes() <= kMaxStackBytes) return;
  stacks_.forgetUnusedNames();
  while (stacks_.heldBytes() > kMaxStackBytes * 3 / 4) {
    thinStacks();
    stacks_.forgetUnusedNames();
  }
}

// Each object stays with a chance in proportion to its weight over its cost. The choice is spread
// evenly within a site, and those that stay share the site's weight, so its total does not change.
// Sites too light to earn one object get one each if that fits `roomForSites`, and else draw lots.
void LiveObjects::thinObjects(const Cost& costOf, double limit, double roomForSites) {
  double cost = 0;
  for (const LiveObject& object : objects_) cost += costOf(object);
  if (cost <= limit) return;
  double price = 1;
  const auto chanceOf = [&](const LiveObject& object) {
    const auto weight = static_cast<double>(object.weight);
    return weight / std::max(weight, costOf(object) * price);
  };
  while (cost > limit * 7 / 8) {
    price *= cost > limit ? std::max(cost / limit, 1.5) : 1.2;
    cost = 0;
    for (const LiveObject& object : objects_) cost += costOf(object) * chanceOf(object);
  }
  struct Site {
    double lot;
    double chances = 0;
    double highestCost = 0;
    double weight = 0;
    double passed = 0;
    double keptWeight = 0;
  };
  std::unordered_map<uint64_t, Site> sites;
  std::vector<LiveObject*> kept;
  kept.reserve(objects_.size());
  for (const LiveObject& object : objects_) {
    if (chanceOf(object) >= 1) continue;
    Site& site = sites.try_emplace(object.site, Site{nextRandom()}).first->second;
    site.chances += chanceOf(object);
    site.highestCost = std::max(site.highestCost, costOf(object));
    site.weight += static_cast<double>(object.weight);
  }
  for (const auto& [key, site] : sites) roomForSites -= site.chances < 1 ? site.highestCost : 0;
  for (LiveObject& object : objects_) {
    const double chance = chanceOf(object);
    if (chance >= 1) continue;
    Site& site = sites[object.site];
    site.passed += roomForSites >= 0 ? chance / std::min(site.chances, 1.0) : chance;
    if (site.passed <= site.lot) {
      drop(object);
      continue;
    }
    site.lot++;
    object.weight = std::llround(static_cast<double>(object.weight) / chance);
    site.keptWeight += static_cast<double>(object.weight);
    if (site.chances >= 1 || roomForSites >= 0) kept.push_back(&object);
  }
  for (LiveObject* object : kept) {
    const Site& site = sites[object->site];
    object->weight =
        std::llround(static_cast<double>(object->weight) * site.weight / site.keptWeight);
  }
  removeDropped();
}

// Takes about a quarter of the objects' stacks away, sparing each site's last for as long as it
// can.
void LiveObjects::thinStacks() {
  std::unordered_map<uint64_t, size_t> stacksBySite;
  size_t count = 0;
  for (const LiveObject& object : objects_) {
    if (object.stack == nullptr) continue;
    stacksBySite[object.site]++;
    count++;
  }
  const size_t spared = count > stacksBySite.size() * 5 / 4 ? 1 : 0;
  for (LiveObject& object : objects_) {
    if (object.stack == nullptr || nextRandom() >= 0.25) continue;
    size_t& ofSite = stacksBySite[object.site];
    if (ofSite <= spared) continue;
    ofSite--;
    stacks_.release(std::exchange(object.stack, nullptr));
  }
}

// An object with no stack takes that of its site's next survivor with one, or else of the last.
// Only survivors lend theirs, so nothing is ever charged to code that keeps nothing.
void LiveObjects::snapshot(int64_t nowNanos, const StackTable::Visitor& add) const {
  std::unordered_map<uint64_t, const KeptStacks::Stack*> lenders;
  for (const LiveObject& object : objects_) {
    if (object.hasSurvived && object.stack != nullptr) lenders[object.site] = object.stack;
  }
  const Frame noStack = Frame::marker(marker::kUnsampled);
  std::map<std::pair<const KeptStacks::Stack*, const Label*>, Sample> entries;
  for (auto object = objects_.rbegin(); object != objects_.rend(); ++object) {
    if (!object->hasSurvived) continue;
    const KeptStacks::Stack*& stack = lenders[object->site];
    if (object->stack != nullptr) stack = object->stack;
    const Label* age = ageOf(*object, nowNanos);
    Sample& entry = entries[{stack, age}];
    entry.frames = stack != nullptr ? stack->frames.data() : &noStack;
    entry.depth = stack != nullptr ? static_cast<int>(stack->frames.size()) : 1;
    if (stack != nullptr) entry.className = stack->className;
    entry.label = age;
    entry.count++;
    entry.weight += object->weight;
  }
  std::vector<Sample> samples;
  samples.reserve(entries.size());
  for (const auto& [key, entry] : entries) samples.push_back(entry);
  keepHeaviest(samples);
  for (const Sample& sample : samples) add(sample);
}

void LiveObjects::clear() {
  for (LiveObject& object : objects_) drop(object);
  objects_ = std::vector<LiveObject>();
  stacks_.forgetUnusedNames();
}

void LiveObjects::drop(LiveObject& object) {
  watcher_.release(std::exchange(object.reference, nullptr));
  stacks_.release(std::exchange(object.stack, nullptr));
}

void LiveObjects::removeDropped() {
  objects_.erase(std::remove_if(objects_.begin(), objects_.end(),
                                [](const LiveObject& each) { return each.reference == nullptr; }),
                 objects_.end());
}

double LiveObjects::nextRandom() {
  return static_cast<double>(mixHash(mixHash(kHashSeed, random_++), kHashSeed) >> 32U) / 0x1p32;
}

}  // namespace fleetflame
