#pragma once

#include <jvmti.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "hotspot/collections.h"
#include "hotspot/perf_counters.h"
#include "output/recorder.h"
#include "signals/cgroup.h"
#include "signals/heap_use.h"
#include "signals/run_queue.h"

namespace fleetflame {

// What the JVM and the kernel count, which goes out as comments of the windows of cpu.
// profile/signals.ts describes the same signals to the server. One that this JVM cannot give is
// left out. Used by the agent's thread, and never destroyed, since events may still arrive.
class Signals {
 public:
  Signals(JavaVM* vm, JNIEnv* jni);

  // Counts from now on. Neither does anything the second time.
  void start();
  void stop();

  // Does what is due, and returns when to call it again, by the monotonic clock.
  int64_t collect(int64_t now);

  // Adds the sums since the last call, and the levels now. It may follow `stop`.
  void endWindow(std::vector<Comment>& comments);

 private:
  // The counts that only rise. Each is -1 if it is not known.
  struct Totals {
    int64_t pauseNanos;
    int64_t collections;
    int64_t oldCollections;
    int64_t safepoints;
    int64_t safepointNanos;
  };

  Signals(JavaVM* vm, JNIEnv* jni, const VmStructs& structs);
  Signals(JavaVM* vm, JNIEnv* jni, const VmStructs& structs, const PerfCounters& counters);

  void listen(JavaVM* vm);
  void setEvents(jvmtiEventMode mode);
  Totals readTotals() const;
  int64_t residentBytes() const;
  int64_t threadCount() const;
  int64_t codeCacheBytes(int endOffset) const;

  JNIEnv* jni_;
  jvmtiEnv* jvmti_ = nullptr;
  bool isOn_ = false;
  bool seesPauses_ = false;
  int64_t pauseStart_ = 0;
  std::atomic<int64_t> pauseNanos_{0};
  Totals reported_{};
  int64_t nextWatch_ = 0;
  int64_t nextWake_ = 0;
  int64_t nextRefresh_ = 0;

  const Collections collections_;
  HeapUse heap_;
  RunQueue runQueue_;
  std::optional<Cgroup> cgroup_;
  const bool isZgc_;
  const bool isG1_;
  const bool isShenandoah_;
  const Counters g1Collections_;
  const Counters g1MarkingPauses_;
  const Counters safepoints_;
  const Counters safepointNanos_;
  const Counters threads_;
  const Counters loadedClasses_;
  const Counters unloadedClasses_;
  // The address of each code heap's VirtualSpace, and the offsets of three pointers in that.
  const std::vector<uintptr_t> codeSpaces_;
  const int spaceLow_;
  const int spaceHigh_;
  const int spaceLimit_;
};

}  // namespace fleetflame
