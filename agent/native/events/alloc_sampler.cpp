#include "events/event_sampler.h"
#include "events/heap_sampler.h"

namespace fleetflame {
namespace {

// Allocated bytes by stack and class, from the JVM's own heap sampling.
class AllocSampler : public EventSampler, private HeapSampler::Listener {
 public:
  // Throws a Refusal.
  explicit AllocSampler(const SamplerParts& parts)
      : EventSampler(parts.vm), heap_(HeapSampler::shared(parts.vm, parts.sampler)) {}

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

[[maybe_unused]] const bool kIsRegistered = registerSampler<AllocSampler>(kAlloc);

}  // namespace
}  // namespace fleetflame
