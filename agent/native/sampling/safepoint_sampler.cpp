#include "sampling/safepoint_sampler.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/refusal.h"
#include "hotspot/this_jvm.h"
#include "jvmti_support.h"
#include "requests/thread_contexts.h"
#include "symbols/java_names.h"

namespace fleetflame {
namespace {

// With thousands of threads a round is slow, so rounds are spaced to use at most 2% of a core.
constexpr int64_t kSafepointPausePerCpu = 50;

// JVMTI does not tell a thread's kernel id, so each thread that has a context leaves it in the
// storage of this environment.
jvmtiEnv* kernelIds = nullptr;

void learnKernelIds(JNIEnv* jni) {
  JavaVM* vm = nullptr;
  if (kernelIds != nullptr || jni->GetJavaVM(&vm) != JNI_OK ||
      vm->GetEnv(reinterpret_cast<void**>(&kernelIds), JVMTI_VERSION_1_1) != JNI_OK) {
    return;
  }
  announceThreadsTo([](int tid) {
    kernelIds->SetThreadLocalStorage(nullptr, reinterpret_cast<void*>(intptr_t{tid}));
  });
}

int kernelIdOf(jthread thread) {
  void* tid = nullptr;
  if (kernelIds != nullptr) kernelIds->GetThreadLocalStorage(thread, &tid);
  return static_cast<int>(reinterpret_cast<intptr_t>(tid));
}

}  // namespace

SafepointSampler::SafepointSampler(jvmtiEnv* jvmti) : Sampler(jvmti) {
  jvmtiCapabilities wanted{};
  wanted.can_get_thread_cpu_time = 1;
  if (jvmti->AddCapabilities(&wanted) != JVMTI_ERROR_NONE) {
    throw Refusal(Status::kUnsupported, "this JVM does not tell its threads' CPU time");
  }
  addNamingCapabilities(jvmti);
}

void SafepointSampler::configure(JNIEnv* jni, const Settings& settings) {
  jni_ = jni;
  intervalNanos_ = settings.intervals[kCpu];
  if (std::exchange(isOn_, settings.types[kCpu]) || !isOn_) return;
  learnKernelIds(jni);
  // JDK 21 stops the world for the stack of a virtual thread that has just left its carrier.
  if (virtualThreads_ == nullptr && isNewerHotSpot(jvmti_))
    virtualThreads_ = std::make_unique<VirtualThreads>(jvmti_, jni, javaVersionOf(jvmti_));
  lastRound_ = clockNanos(CLOCK_MONOTONIC);
  forEachThread(jvmti_, jni_, [&](jthread thread) { takeCpuNanos(thread, 0); });
}

// The thread's JVMTI storage holds its CPU time at its last sample, plus one.
int64_t SafepointSampler::takeCpuNanos(jthread thread, int64_t sinceLastRound) {
  jlong now = 0;
  void* stored = nullptr;
  if (jvmti_->GetThreadCpuTime(thread, &now) != JVMTI_ERROR_NONE || now < 0 ||
      jvmti_->GetThreadLocalStorage(thread, &stored) != JVMTI_ERROR_NONE) {
    return 0;
  }
  // A new Java thread can be an old native one, with CPU time from before.
  const int64_t used = stored != nullptr ? now + 1 - reinterpret_cast<int64_t>(stored)
                                         : std::min<int64_t>(now, sinceLastRound);
  if (stored != nullptr && used < intervalNanos_ / 2) return 0;
  jvmti_->SetThreadLocalStorage(thread, reinterpret_cast<void*>(now + 1));
  return used;
}

void SafepointSampler::sample(jthread thread, int64_t cpuNanos, const StackTable::Visitor& add) {
  const int tid = kernelIdOf(thread);
  const uint64_t before = contextOfThread(tid);
  jobject mounted = hasVirtualThreads_ ? virtualThreads_->mountedOn(thread) : nullptr;
  const jvmtiError error = stack_.take(jvmti_, mounted != nullptr ? mounted : thread);
  if (error == JVMTI_ERROR_THREAD_NOT_ALIVE) return;
  // If the thread has moved on meanwhile, the stack may be of either request.
  const uint64_t context = contextOfThread(tid) == before ? before : 0;
  if (error != JVMTI_ERROR_NONE) failedSamples_++;
  FrameBuffer& frames = stack_.frames();
  if (mounted != nullptr && !frames.truncated()) frames.push(Frame::marker(marker::kVirtualThread));
  add({threadName(jvmti_, jni_, thread),
       frames.data(),
       frames.depth(),
       1,
       cpuNanos,
       {},
       nullptr,
       context});
}

int64_t SafepointSampler::collect(const StackTable::Visitor& add) {
  if (!isOn_) return intervalNanos_;
  const int64_t cpuBefore = clockNanos(CLOCK_THREAD_CPUTIME_ID);
  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  const int64_t sinceLastRound = now - std::exchange(lastRound_, now);
  hasVirtualThreads_ = virtualThreads_ != nullptr && virtualThreads_->areInUse();
  forEachThread(jvmti_, jni_, [&](jthread thread) {
    const int64_t cpuNanos = takeCpuNanos(thread, sinceLastRound);
    if (cpuNanos > 0) sample(thread, cpuNanos, add);
  });
  return std::max(intervalNanos_,
                  (clockNanos(CLOCK_THREAD_CPUTIME_ID) - cpuBefore) * kSafepointPausePerCpu);
}

SamplerCounts SafepointSampler::endWindow() {
  return {std::exchange(failedSamples_, 0), 0, 0};
}

}  // namespace fleetflame
