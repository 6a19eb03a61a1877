#pragma once

#include "events/event_sampler.h"
#include "events/heap_sampler.h"

namespace fleetflame {

// Allocated bytes by stack and class, from the JVM's own heap sampling.
class AllocSampler : public EventSampler, private HeapSampler::Listener {
 public:
  // Throws a Refusal.
  AllocSampler(JavaVM* vm, int javaVersion, const JavaThreads& threads)
      : EventSampler(vm), heap_(HeapSampler::shared(vm, javaVersion, threads)) {}

  void start(JNIEnv* /*jni*/, int64_t intervalBytes) override {
    budget_.setInterval(intervalBytes);
    heap_.subscribe(*this, intervalBytes);
  }
  void stop() override { heap_.unsubscribe(*this); }

 private:
  void onObject(JNIEnv* jni, const SampledObject& sampled) noexcept override {
    if (const int64_t weight = budget_.weigh(sampled.weight)) record(jni, weight, sampled.type);
  }
  void onUnsampled(JNIEnv* jni, int64_t bytes) noexcept override {
    if (const int64_t weight = budget_.weigh(bytes)) recordUnsampled(jni, weight);
  }

  HeapSampler& heap_;
};

}  // namespace fleetflame
