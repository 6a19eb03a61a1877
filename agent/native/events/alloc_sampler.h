#pragma once

#include "events/event_sampler.h"

namespace fleetflame {

// Allocated bytes by stack and class, from the JVM's own heap sampling.
class AllocSampler : public EventSampler {
 public:
  AllocSampler(JavaVM* vm, int javaVersion) : EventSampler(vm), javaVersion_(javaVersion) {}

  void start(JNIEnv* jni, int64_t intervalBytes) override;
  void stop() override;

 private:
  void onAllocation(JNIEnv* jni, jclass type, int64_t bytes);

  const int javaVersion_;
  std::atomic<int64_t> intervalBytes_{1};
};

}  // namespace fleetflame
