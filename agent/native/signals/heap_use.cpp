#include "signals/heap_use.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/memory.h"
#include "hotspot/collections.h"

namespace fleetflame {
namespace {

// The heap is looked at whenever it has grown by about this part, within these bounds on time.
constexpr int64_t kGrowthParts = 20;
constexpr int64_t kShortestWatchNanos = 100 * kMillisecond;
constexpr int64_t kLongestWatchNanos = kSecond;
// More than two cycles have. A heap that has not fallen through so many holds only what is live.
constexpr int kPausesWithNoLow = 10;

// The pointer in a field of an object, or 0 if either is missing.
uintptr_t follow(uintptr_t object, int offset) {
  return object != 0 && offset >= 0 ? peek(object + offset) : 0;
}

// G1 works these out for its counters even when it has none.
Counters g1Counters(const VmStructs& vm) {
  const uintptr_t support =
      follow(collectedHeap(vm),
             vm.offset({"G1CollectedHeap::_monitoring_support", "G1CollectedHeap::_g1mm"}));
  const int old =
      vm.offset({"G1MonitoringSupport::_old_gen_used", "G1MonitoringSupport::_old_used"});
  const int survivors = vm.offset(
      {"G1MonitoringSupport::_survivor_space_used", "G1MonitoringSupport::_survivor_used"});
  if (support == 0 || old < 0 || survivors < 0) return {};
  return {support + old, support + survivors};
}

}  // namespace

HeapUse::HeapUse(const VmStructs& vm, const PerfCounters& counters)
    : totalMemory_(reinterpret_cast<MemoryFunction>(vm.symbol("JVM_TotalMemory"))),
      freeMemory_(reinterpret_cast<MemoryFunction>(vm.symbol("JVM_FreeMemory"))),
      isConcurrent_(isFlagOn(vm, "UseZGC") || isFlagOn(vm, "UseShenandoahGC")) {
  if (const auto maxMemory = reinterpret_cast<MemoryFunction>(vm.symbol("JVM_MaxMemory")))
    limitBytes_ = maxMemory();
  if (isConcurrent_) return;
  // The pauses of concurrent marking, which these two leave out, do not empty the young spaces.
  collectionCounters_ =
      counters.named({"sun.gc.collector.0.invocations", "sun.gc.collector.1.invocations"});
  collectionsSeen_ = sumOf(collectionCounters_);
  // The third generation, where a JDK has one, is the metaspace.
  for (const char* generation : {"sun.gc.generation.0.space.", "sun.gc.generation.1.space."}) {
    for (const uintptr_t used : counters.matching(generation, ".used"))
      usedCounters_.push_back(used);
  }
  if (!usedCounters_.empty()) return;
  if (isFlagOn(vm, "UseG1GC")) {
    usedCounters_ = g1Counters(vm);
  } else {
    findSpaces(vm);
  }
}

void HeapUse::findSpaces(const VmStructs& vm) {
  std::vector<uintptr_t> spaces;
  int bottom = VmStructs::kAbsent;
  int top = VmStructs::kAbsent;
  if (isFlagOn(vm, "UseParallelGC")) {
    const uintptr_t young = follow(vm.address({"ParallelScavengeHeap::_young_gen"}), 0);
    const uintptr_t old = follow(vm.address({"ParallelScavengeHeap::_old_gen"}), 0);
    spaces = {follow(young, vm.offset({"PSYoungGen::_eden_space"})),
              follow(young, vm.offset({"PSYoungGen::_from_space"})),
              follow(young, vm.offset({"PSYoungGen::_to_space"})),
              follow(old, vm.offset({"PSOldGen::_object_space"}))};
    bottom = vm.offset({"MutableSpace::_bottom", "ImmutableSpace::_bottom"});
    top = vm.offset({"MutableSpace::_top"});
  } else if (isFlagOn(vm, "UseSerialGC")) {
    const uintptr_t heap = collectedHeap(vm);
    const uintptr_t young =
        follow(heap, vm.offset({"SerialHeap::_young_gen", "GenCollectedHeap::_young_gen"}));
    const uintptr_t old =
        follow(heap, vm.offset({"SerialHeap::_old_gen", "GenCollectedHeap::_old_gen"}));
    spaces = {follow(young, vm.offset({"DefNewGeneration::_eden_space"})),
              follow(young, vm.offset({"DefNewGeneration::_from_space"})),
              follow(young, vm.offset({"DefNewGeneration::_to_space"})),
              follow(old, vm.offset({"TenuredGeneration::_the_space"}))};
    bottom = vm.offset({"ContiguousSpace::_bottom", "Space::_bottom"});
    top = vm.offset({"ContiguousSpace::_top"});
  }
  if (bottom < 0 || top < 0 || std::count(spaces.begin(), spaces.end(), 0) > 0) return;
  for (const uintptr_t space : spaces) spaces_.push_back({space + bottom, space + top});
}

void HeapUse::onPauseEnd() {
  if (isConcurrent_) {
    pausesSinceLow_++;
    return;
  }
  const int64_t collections = sumOf(collectionCounters_);
  if (collections >= 0 && collections == std::exchange(collectionsSeen_, collections)) return;
  int64_t bytes = spaces_.empty() ? sumOf(usedCounters_) : 0;
  for (const Space& space : spaces_)
    bytes += peek<int64_t>(space.top) - peek<int64_t>(space.bottom);
  afterGcBytes_ = bytes;
}

int64_t HeapUse::watch(int64_t now) {
  if (!isConcurrent_ || totalMemory_ == nullptr || freeMemory_ == nullptr) return 3600 * kSecond;
  const int64_t committed = totalMemory_();
  const int64_t bytes = committed - freeMemory_();
  // The heap was resized between the two calls.
  if (bytes < 0 || committed != totalMemory_()) return kShortestWatchNanos;
  const int64_t growth = bytes - std::exchange(watchedBytes_, bytes);
  const int64_t elapsed = now - std::exchange(watchedAt_, now);
  const bool hasCollected = pausesSinceLow_ > 0 || afterGcBytes_ >= 0 || windowLowBytes_ >= 0;
  if ((growth < 0 && hasCollected) || pausesSinceLow_ >= kPausesWithNoLow) {
    pausesSinceLow_ = 0;
    windowLowBytes_ = windowLowBytes_ < 0 ? bytes : std::min(windowLowBytes_, bytes);
  }
  if (growth < 0) return kShortestWatchNanos;
  const int64_t lowBytes = afterGcBytes_ >= 0 ? afterGcBytes_.load() : bytes;
  const double nanos = static_cast<double>(elapsed) * static_cast<double>(lowBytes) /
                       static_cast<double>(kGrowthParts * (growth + 1));
  return static_cast<int64_t>(std::clamp<double>(nanos, kShortestWatchNanos, kLongestWatchNanos));
}

int64_t HeapUse::takeAfterGcBytes() {
  if (windowLowBytes_ >= 0) afterGcBytes_ = std::exchange(windowLowBytes_, -1);
  return afterGcBytes_;
}

void HeapUse::forget() {
  afterGcBytes_ = windowLowBytes_ = watchedBytes_ = -1;
  pausesSinceLow_ = 0;
}

}  // namespace fleetflame
