#include "live/collector.h"

#include <atomic>
#include <cstring>

#include "base/refusal.h"

namespace fleetflame {
namespace {

// A marking of G1 ends in two pauses. Of any three, one ends a marking that began after the first.
constexpr uint32_t kG1MarkingPauses = 3;
// A cycle of Shenandoah has up to four pauses, and its marking ends in the second.
constexpr uint32_t kShenandoahPauses = 5;
// Generational ZGC promotes an object within 15 collections. It is judged in the next old one.
constexpr uint32_t kZgcOldCollections = 17;
constexpr int64_t kHeapsToPinned = 32;
// With one generation, every collection covers the whole heap.
constexpr uint32_t kAtOnce = 0;
constexpr uint32_t kNever = UINT32_MAX;

std::atomic<uint32_t> pauses{0};

int64_t sizeFlag(const VmStructs& vm, std::string_view name, int64_t otherwise) {
  const uintptr_t flag = vm.flag(name);
  return flag != 0 && peek<int64_t>(flag) > 0 ? peek<int64_t>(flag) : otherwise;
}

bool isGenerationalShenandoah(const VmStructs& vm) {
  const uintptr_t mode = vm.flag("ShenandoahGCMode");
  const char* name = mode != 0 ? peek<const char*>(mode) : nullptr;
  return name != nullptr && strcmp(name, "generational") == 0;
}

}  // namespace

Collector::Collector(jvmtiEnv* jvmti, const VmStructs& vm, int javaVersion)
    : jvmti_(jvmti),
      collections_(vm),
      maxPinnedBytes_(sizeFlag(vm, "MaxHeapSize", 256 << 20) / kHeapsToPinned) {
  if (vm.flag("MaxHeapSize") == 0)
    throw Refusal(Status::kUnsupported, "this JVM does not tell which collector it runs");
  if (isFlagOn(vm, "UseSerialGC") || isFlagOn(vm, "UseParallelGC")) {
    lags_ = {1, 1, 1};
  } else if (isFlagOn(vm, "UseZGC")) {
    lags_ = {2, 2, kAtOnce};
    if (javaVersion >= 24 || isFlagOn(vm, "ZGenerational")) {
      lags_ = {kNever, kNever, kZgcOldCollections};
      pinsFromBytes_ = 0;
    }
  } else if (isFlagOn(vm, "UseShenandoahGC")) {
    // It leaves HotSpot's counters alone.
    countsPauses_ = true;
    lags_ = {kShenandoahPauses, kNever, kAtOnce};
    if (isGenerationalShenandoah(vm)) {
      lags_ = {2 * kShenandoahPauses, kNever, kNever};
      problem_ =
          "live cannot see the old collections of generational Shenandoah, so it finds no leak";
    }
  } else if (isFlagOn(vm, "UseG1GC")) {
    pinsFromBytes_ = sizeFlag(vm, "G1HeapRegionSize", 1 << 20) / 2;
    // HotSpot's counters leave out its markings, and take their last pause for a collection.
    const PerfCounters perf(vm);
    youngPauses_ = perf.named({"sun.gc.collector.0.invocations"});
    fullPauses_ = perf.named({"sun.gc.collector.1.invocations"});
    if (!youngPauses_.empty() && !fullPauses_.empty())
      markingPauses_ = perf.named({"sun.gc.collector.2.invocations"});
    const uintptr_t tenuring = vm.flag("MaxTenuringThreshold");
    // Its low byte, since its type differs by JDK. Past 15, nothing is promoted for its age.
    const uint32_t maxAge = tenuring != 0 ? peek<uint8_t>(tenuring) : kNever;
    lags_ = {1, kG1MarkingPauses, kG1MarkingPauses, maxAge <= 15 ? maxAge + 2 : kNever};
    if (markingPauses_.empty()) {
      lags_ = {3, 1, 1};
      problem_ =
          "with -XX:-UsePerfData, live finds a leak only across G1's full collections; "
          "-XX:+PerfDisableSharedMem also avoids the file, and has no such limit";
    }
  }
}

void Collector::setEvents(jvmtiEventMode mode) const {
  if (!countsPauses_) return;
  jvmtiCapabilities wanted{};
  wanted.can_generate_garbage_collection_events = 1;
  jvmti_->AddCapabilities(&wanted);
  jvmtiEventCallbacks on{};
  on.GarbageCollectionStart = [](jvmtiEnv*) { pauses++; };
  jvmti_->SetEventCallbacks(&on, sizeof(on));
  jvmti_->SetEventNotificationMode(mode, JVMTI_EVENT_GARBAGE_COLLECTION_START, nullptr);
}

CollectionCounts Collector::counts() const {
  if (countsPauses_) return {pauses, 0};
  if (markingPauses_.empty()) {
    return {static_cast<uint32_t>(collections_.begun()),
            static_cast<uint32_t>(collections_.oldBegun())};
  }
  const int64_t full = sumOf(fullPauses_);
  return {static_cast<uint32_t>(sumOf(youngPauses_) + full),
          static_cast<uint32_t>(sumOf(markingPauses_) + full * kG1MarkingPauses)};
}

}  // namespace fleetflame
