#pragma once

#include <jvmti.h>

#include <string>

#include "hotspot/collections.h"
#include "hotspot/perf_counters.h"
#include "live/live_objects.h"

namespace fleetflame {

// How this JVM's garbage collector counts its work. No one counter means the same for all of them.
class Collector {
 public:
  // Takes over the callbacks of `jvmti`. Throws a Refusal.
  Collector(jvmtiEnv* jvmti, const VmStructs& vm, int javaVersion);

  void start() const { setEvents(JVMTI_ENABLE); }
  void stop() const { setEvents(JVMTI_DISABLE); }

  // Any thread may call it.
  CollectionCounts counts() const;
  const CollectionLags& lags() const { return lags_; }
  const std::string& problem() const { return problem_; }

  // A young collection takes some objects for alive if they have a weak reference: G1 those of half
  // a region or more, and generational ZGC all. Such garbage stays until an old collection.
  bool pins(int64_t bytes) const { return bytes >= pinsFromBytes_; }
  int64_t maxPinnedBytes() const { return maxPinnedBytes_; }

 private:
  void setEvents(jvmtiEventMode mode) const;

  jvmtiEnv* jvmti_;
  const Collections collections_;
  bool countsPauses_ = false;
  // G1's, if it keeps them.
  Counters youngPauses_;
  Counters fullPauses_;
  Counters markingPauses_;
  // Where nothing better is known: a collection is over once the next has begun.
  CollectionLags lags_{3, 2, 2};
  int64_t pinsFromBytes_ = INT64_MAX;
  int64_t maxPinnedBytes_;
  std::string problem_;
};

}  // namespace fleetflame
