#pragma once

#include <array>

#include "events/event_sampler.h"
#include "hotspot/java_threads.h"

namespace fleetflame {

// Allocated bytes by stack and class, from the JVM's own heap sampling.
//
// The JVM seeds its draws from the address of the newest thread, and addresses repeat. So threads
// that come and go may all be sampled at the same early byte, or never. While a thread is young,
// a sample therefore weighs what the thread has really allocated since its last one. What is left
// at its end goes to the next young thread of the same pool.
class AllocSampler : public EventSampler {
 public:
  AllocSampler(JavaVM* vm, int javaVersion, const JavaThreads& threads);

  void start(JNIEnv* jni, int64_t intervalBytes) override;
  void stop() override;

 private:
  void onThreadStart(JNIEnv* jni) noexcept;
  void onThreadEnd(JNIEnv* jni);
  void onAllocation(JNIEnv* jni, jclass type, int64_t bytes);
  int64_t weighInYoungThread(JNIEnv* jni, int64_t bytes, int64_t usualWeight);
  int64_t allocatedBytes(JNIEnv* jni) const;

  const int javaVersion_;
  const JavaThreads& threads_;
  // Offsets into HotSpot's thread, all negative if it does not describe one of them.
  int retiredBytes_ = -1;
  int bufferStart_ = -1;
  int bufferTop_ = -1;
  std::atomic<int64_t> jvmIntervalBytes_{1};
  std::atomic<int> stops_{0};
  // Bytes of ended threads that no sample stands for yet, by a hash of the pool's name.
  std::array<std::atomic<int64_t>, 64> owedByPool_{};
};

}  // namespace fleetflame
