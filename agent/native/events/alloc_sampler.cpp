#include "events/alloc_sampler.h"

#include <cmath>
#include <utility>

#include "base/refusal.h"
#include "events/alloc_weight.h"

namespace fleetflame {

void AllocSampler::onAllocation(JNIEnv* jni, jclass type, int64_t bytes) {
  thread_local double previousSize = 0;
  const auto interval = static_cast<double>(intervalBytes_);
  const double size = static_cast<double>(std::max<int64_t>(bytes, 1)) / interval;
  const double intervals = javaVersion_ == 11
                               ? alloc_weight::onJdk11(size, std::exchange(previousSize, size))
                               : alloc_weight::of(size);
  const int64_t weight = budget_.weigh(std::llround(intervals * interval));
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
  budget_.setInterval(intervalBytes / 2);  // Below any sample's weight: none is skipped at first.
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
