#pragma once

#include "events/event_sampler.h"

namespace fleetflame {

// Allocated bytes by stack and class, from the JVM's own heap sampling.
class AllocSampler : public EventSampler {
 public:
  using EventSampler::EventSampler;

  void start(JNIEnv* jni, int64_t intervalBytes) override;
  void stop() override;

 private:
  void onAllocation(JNIEnv* jni, jclass type, int64_t bytes);

  std::atomic<int64_t> intervalBytes_{1};
};

}  // namespace fleetflame
