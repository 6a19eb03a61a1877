#include "signals/signals.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

constexpr int64_t kCgroupRefreshNanos = 60 * kSecond;
constexpr int kMaxCodeHeaps = 8;

std::atomic<Signals*> listener{nullptr};

// Apart from Layout, which refuses a JDK for any field that the stack walker lacks.
std::vector<uintptr_t> findCodeSpaces(const VmStructs& vm) {
  const int memory = vm.offset({"CodeHeap::_memory"});
  const uintptr_t single = vm.address({"CodeCache::_heap"});
  const uintptr_t list = vm.address({"CodeCache::_heaps"});
  const int length = vm.offset({"GrowableArrayBase::_len", "GenericGrowableArray::_len"});
  const int items = vm.offset({"GrowableArray<int>::_data"});
  if (memory < 0) return {};
  if (single != 0) return {peek(single) + memory};
  if (list == 0 || length < 0 || items < 0) return {};
  std::vector<uintptr_t> spaces;
  for (int i = 0; i < std::min(kMaxCodeHeaps, peek<int>(peek(list) + length)); i++)
    spaces.push_back(peek(peek(peek(list) + items) + i * kWord) + memory);
  return spaces;
}

int64_t rise(int64_t before, int64_t after) {
  return before >= 0 && after >= before ? after - before : -1;
}

}  // namespace

Signals::Signals(JavaVM* vm, JNIEnv* jni)
    : Signals(vm, jni, VmStructs(reinterpret_cast<const void*>(jni->functions->GetVersion))) {}

Signals::Signals(JavaVM* vm, JNIEnv* jni, const VmStructs& structs)
    : Signals(vm, jni, structs, PerfCounters(structs)) {}

Signals::Signals(JavaVM* vm, JNIEnv* jni, const VmStructs& structs, const PerfCounters& counters)
    : jni_(jni),
      collections_(structs),
      heap_(structs, counters),
      isZgc_(isFlagOn(structs, "UseZGC")),
      isG1_(isFlagOn(structs, "UseG1GC")),
      isShenandoah_(isFlagOn(structs, "UseShenandoahGC")),
      g1Collections_(
          counters.named({"sun.gc.collector.0.invocations", "sun.gc.collector.1.invocations"})),
      g1MarkingPauses_(counters.named({"sun.gc.collector.2.invocations"})),
      safepoints_(counters.named({"sun.rt.safepoints"})),
      // Its ticks are nanoseconds on Linux.
      safepointNanos_(counters.named({"sun.rt.safepointTime"})),
      threads_(counters.named({"java.threads.live"})),
      loadedClasses_(counters.named({"java.cls.loadedClasses", "java.cls.sharedLoadedClasses"})),
      unloadedClasses_(
          counters.named({"java.cls.unloadedClasses", "java.cls.sharedUnloadedClasses"})),
      codeSpaces_(findCodeSpaces(structs)),
      spaceLow_(structs.offset({"VirtualSpace::_low"})),
      spaceHigh_(structs.offset({"VirtualSpace::_high"})),
      spaceLimit_(structs.offset({"VirtualSpace::_high_boundary"})) {
  listen(vm);
}

void Signals::listen(JavaVM* vm) {
  if (vm->GetEnv(reinterpret_cast<void**>(&jvmti_), JVMTI_VERSION_1_1) != JNI_OK) {
    jvmti_ = nullptr;
    return;
  }
  listener = this;
  jvmtiCapabilities wanted{};
  wanted.can_generate_garbage_collection_events = 1;
  seesPauses_ = jvmti_->AddCapabilities(&wanted) == JVMTI_ERROR_NONE;
  jvmtiEventCallbacks on{};
  // The JVM sends these two at the ends of each pause, and not of a concurrent cycle.
  on.GarbageCollectionStart = [](jvmtiEnv*) {
    listener.load()->pauseStart_ = clockNanos(CLOCK_MONOTONIC);
  };
  on.GarbageCollectionFinish = [](jvmtiEnv*) {
    Signals& self = *listener;
    self.heap_.onPauseEnd();
    const int64_t start = std::exchange(self.pauseStart_, 0);
    if (start != 0) self.pauseNanos_ += clockNanos(CLOCK_MONOTONIC) - start;
  };
  on.ThreadEnd = [](jvmtiEnv*, JNIEnv*, jthread) { listener.load()->runQueue_.onThreadEnd(); };
  jvmti_->SetEventCallbacks(&on, sizeof(on));
}

void Signals::setEvents(jvmtiEventMode mode) {
  if (jvmti_ == nullptr) return;
  for (const jvmtiEvent event : {JVMTI_EVENT_GARBAGE_COLLECTION_START,
                                 JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, JVMTI_EVENT_THREAD_END}) {
    jvmti_->SetEventNotificationMode(mode, event, nullptr);
  }
}

void Signals::start() {
  if (std::exchange(isOn_, true)) return;
  heap_.forget();
  pauseStart_ = 0;
  reported_ = readTotals();
  setEvents(JVMTI_ENABLE);
  runQueue_.start();
  cgroup_.emplace().refresh();
  nextWatch_ = 0;
  nextRefresh_ = clockNanos(CLOCK_MONOTONIC) + kCgroupRefreshNanos;
}

void Signals::stop() {
  if (std::exchange(isOn_, false)) setEvents(JVMTI_DISABLE);
}

int64_t Signals::collect(int64_t now) {
  if (!isOn_) return INT64_MAX;
  if (now < nextWatch_) return nextWake_;
  nextWatch_ = now + heap_.watch(now);
  // The agent's thread wakes once a second anyway.
  nextWake_ = nextWatch_ - now >= kSecond ? INT64_MAX : nextWatch_;
  return nextWake_;
}

Signals::Totals Signals::readTotals() const {
  Totals totals{seesPauses_ ? pauseNanos_.load() : -1, collections_.begun(),
                collections_.oldBegun(), sumOf(safepoints_), sumOf(safepointNanos_)};
  if (isG1_ && !g1MarkingPauses_.empty() && totals.oldCollections >= 0) {
    // A concurrent marking covers the old generation, and ends in two pauses.
    const int64_t markings = sumOf(g1MarkingPauses_) / 2;
    totals.collections = sumOf(g1Collections_) + markings;
    totals.oldCollections += markings;
  } else if (isG1_) {
    totals.oldCollections = -1;
  } else if (isShenandoah_) {
    totals.collections = totals.oldCollections = -1;
  }
  return totals;
}

int64_t Signals::residentBytes() const {
  if (isZgc_) {
    // Without generations it maps its heap three times, and the kernel counts each mapping.
    const std::string status = readSmallFile("/proc/self/status");
    const int64_t allBytes = 1024 * numberAfter(status, "VmRSS:");
    const int64_t sharedBytes = 1024 * numberAfter(status, "RssShmem:");
    const int64_t heapBytes = heap_.committedBytes();
    return heapBytes < 0 ? allBytes : allBytes - std::max<int64_t>(0, sharedBytes - heapBytes);
  }
  const std::string pages = readSmallFile("/proc/self/statm");
  const size_t space = pages.find(' ');
  if (space == std::string::npos) return -1;
  return strtoll(pages.c_str() + space, nullptr, 10) * sysconf(_SC_PAGESIZE);
}

int64_t Signals::threadCount() const {
  if (!threads_.empty()) return sumOf(threads_);
  int64_t count = 0;
  if (jvmti_ != nullptr) forEachThread(jvmti_, jni_, [&](jthread) { count++; });
  return count > 0 ? count : -1;
}

int64_t Signals::codeCacheBytes(int endOffset) const {
  if (codeSpaces_.empty() || spaceLow_ < 0 || endOffset < 0) return -1;
  int64_t bytes = 0;
  for (const uintptr_t space : codeSpaces_)
    bytes += peek<int64_t>(space + endOffset) - peek<int64_t>(space + spaceLow_);
  return bytes;
}

void Signals::endWindow(std::vector<Comment>& comments) {
  if (!cgroup_) return;
  const auto add = [&](const char* key, int64_t value) {
    if (value >= 0) comments.push_back({key, value});
  };
  const Totals totals = readTotals();
  const Totals before = std::exchange(reported_, totals);
  add("signal.gc_pause", rise(before.pauseNanos, totals.pauseNanos));
  add("signal.gc_collections", rise(before.collections, totals.collections));
  add("signal.gc_old_collections", rise(before.oldCollections, totals.oldCollections));
  add("signal.safepoints", rise(before.safepoints, totals.safepoints));
  add("signal.safepoint_time", rise(before.safepointNanos, totals.safepointNanos));
  add("signal.run_queue", runQueue_.takeNanos());
  add("signal.throttled", cgroup_->takeThrottledNanos());

  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  if (now >= nextRefresh_) {
    nextRefresh_ = now + kCgroupRefreshNanos;
    cgroup_->refresh();
  }
  heap_.watch(now);
  add("signal.heap_after_gc", heap_.takeAfterGcBytes());
  add("signal.heap_limit", heap_.limitBytes());
  add("signal.resident_memory", residentBytes());
  add("signal.memory_limit", cgroup_->memoryLimitBytes());
  add("signal.threads", threadCount());
  add("signal.loaded_classes", rise(sumOf(unloadedClasses_), sumOf(loadedClasses_)));
  add("signal.code_cache", codeCacheBytes(spaceHigh_));
  add("signal.code_cache_limit", codeCacheBytes(spaceLimit_));
}

}  // namespace fleetflame
