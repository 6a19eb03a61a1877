#include "events/alloc_sampler.h"

#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/refusal.h"
#include "events/alloc_weight.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

constexpr jint kJvmDefaultIntervalBytes = 512 << 10;

// The JVM draws the distance to a thread's next sample when the thread is made, and at each sample.
// That sample stands for the interval of then, whatever has been set since.
thread_local int64_t drawnIntervalBytes = kJvmDefaultIntervalBytes;
thread_local int64_t previousBytes = 0;

}  // namespace

void AllocSampler::onAllocation(JNIEnv* jni, jclass type, int64_t bytes) {
  bytes = std::max<int64_t>(bytes, 1);
  const auto interval = static_cast<double>(std::exchange(drawnIntervalBytes, intervalBytes_));
  const double size = static_cast<double>(bytes) / interval;
  const double previousSize = static_cast<double>(std::exchange(previousBytes, bytes)) / interval;
  const double intervals =
      javaVersion_ == 11 ? alloc_weight::onJdk11(size, previousSize) : alloc_weight::of(size);
  const int64_t weight = budget_.weigh(std::llround(intervals * interval));
  if (weight > 0) record(jni, weight, type);
}

#ifdef JNI_VERSION_10

namespace {

constexpr jvmtiEvent kEvents[] = {JVMTI_EVENT_THREAD_START, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC};

AllocSampler* active = nullptr;

// While their heap sampler is on, these JVMs keep a pointer to each native thread that attaches,
// and write through it after the thread has gone (JDK-8319935).
bool corruptsMemory(jvmtiEnv* jvmti, int javaVersion) {
  if (javaVersion != 21) return javaVersion == 19 || javaVersion == 20;
  const std::string version = vmProperty(jvmti, "java.vm.version");
  return !startsWith(version, "21.0.") || strtol(version.c_str() + 5, nullptr, 10) < 2;
}

jvmtiCapabilities heapSampling() {
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_sampled_object_alloc_events = 1;
  return capabilities;
}

}  // namespace

void AllocSampler::start(JNIEnv* /*jni*/, int64_t intervalBytes) {
  if (corruptsMemory(jvmti_, javaVersion_)) {
    throw Refusal(Status::kUnsupported, "it can crash JDK 19 to 21.0.1; use 21.0.2 or later");
  }
  const jvmtiCapabilities wanted = heapSampling();
  if (jvmti_->AddCapabilities(&wanted) != JVMTI_ERROR_NONE)
    throw Refusal(Status::kUnsupported, "another agent has the JVM's one allocation sampler");
  active = this;
  jvmtiEventCallbacks on{};
  on.SampledObjectAlloc = [](jvmtiEnv*, JNIEnv* jni, jthread, jobject, jclass type, jlong bytes) {
    active->onAllocation(jni, type, bytes);
  };
  on.ThreadStart = [](jvmtiEnv*, JNIEnv*, jthread) { drawnIntervalBytes = active->intervalBytes_; };
  jvmti_->SetEventCallbacks(&on, sizeof(on));
  intervalBytes_ = intervalBytes;
  budget_.setInterval(intervalBytes / 2);  // Below any sample's weight: none is skipped at first.
  jvmti_->SetHeapSamplingInterval(static_cast<jint>(intervalBytes));
  for (const jvmtiEvent event : kEvents)
    jvmti_->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
}

void AllocSampler::stop() {
  for (const jvmtiEvent event : kEvents)
    jvmti_->SetEventNotificationMode(JVMTI_DISABLE, event, nullptr);
  jvmti_->SetHeapSamplingInterval(kJvmDefaultIntervalBytes);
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
