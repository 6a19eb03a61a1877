#include "events/alloc_sampler.h"

#include <cmath>

#include "base/refusal.h"

namespace fleetflame {

void AllocSampler::onAllocation(JNIEnv* jni, jclass type, int64_t bytes) {
  // The JVM picks an object with a chance that grows with its size. Dividing by that chance gives
  // the bytes that the sample stands for, with no bias for small or large objects.
  const auto size = static_cast<double>(std::max<int64_t>(bytes, 1));
  const double chance = -std::expm1(-size / static_cast<double>(intervalBytes_));
  const int64_t weight = budget_.weigh(std::llround(size / chance));
  if (weight > 0) record(jni, weight, type);
}

#ifdef JNI_VERSION_10

namespace {

AllocSampler* active = nullptr;

jvmtiCapabilities heapSampling() {
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_sampled_object_alloc_events = 1;
  return capabilities;
}

}  // namespace

void AllocSampler::start(JNIEnv* /*jni*/, int64_t intervalBytes) {
  const jvmtiCapabilities wanted = heapSampling();
  if (jvmti_->AddCapabilities(&wanted) != JVMTI_ERROR_NONE)
    throw Refusal(Status::kUnsupported, "another agent has the JVM's one allocation sampler");
  active = this;
  jvmtiEventCallbacks on{};
  on.SampledObjectAlloc = [](jvmtiEnv*, JNIEnv* jni, jthread, jobject, jclass type, jlong bytes) {
    active->onAllocation(jni, type, bytes);
  };
  jvmti_->SetEventCallbacks(&on, sizeof(on));
  // The budget skips events rather than retune the JVM, whose threads would each take one more
  // sample at the old interval.
  intervalBytes_ = intervalBytes;
  budget_.setInterval(intervalBytes);
  jvmti_->SetHeapSamplingInterval(static_cast<jint>(intervalBytes));
  jvmti_->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, nullptr);
}

void AllocSampler::stop() {
  jvmti_->SetEventNotificationMode(JVMTI_DISABLE, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, nullptr);
  const jvmtiCapabilities held = heapSampling();
  jvmti_->RelinquishCapabilities(&held);
}

#else

void AllocSampler::start(JNIEnv* /*jni*/, int64_t /*intervalBytes*/) {
  throw Refusal(Status::kUnsupported, "the agent was built with JDK 8; build it with 11 or later");
}

void AllocSampler::stop() {}

#endif

}  // namespace fleetflame
