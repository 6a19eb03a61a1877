#pragma once

#include <array>

#include "events/event_sampler.h"
#include "hotspot/java_threads.h"

namespace fleetflame {

// Allocated bytes by stack and class, from the JVM's own heap sampling.
//
// The JVM's samples are not always fair. Before JDK 25 it misses some bytes and counts others
// twice. And it seeds its draws from the address of the newest thread, so threads that come and go
// may all be sampled at the same byte, or never. So samples share out the bytes that their thread
// has really allocated, and what is left at a thread's end goes to another of its pool.
class AllocSampler : public EventSampler {
 public:
  // Throws a Refusal.
  AllocSampler(JavaVM* vm, int javaVersion, const JavaThreads& threads);

  void start(JNIEnv* jni, int64_t intervalBytes) override;
  void stop() override;

 private:
  void openAccount(JNIEnv* jni) noexcept;
  void onThreadStart(JNIEnv* jni);
  void onThreadEnd(JNIEnv* jni);
  void onAllocation(JNIEnv* jni, jclass type, int64_t bytes);
  int64_t weigh(JNIEnv* jni, int64_t bytes);
  int64_t allocatedBytes(JNIEnv* jni) const;

  const int javaVersion_;
  const JavaThreads& threads_;
  // Offsets into HotSpot's thread.
  int retiredBytes_ = 0;
  int bufferStart_ = 0;
  int bufferTop_ = 0;
  std::atomic<int64_t> jvmIntervalBytes_{1};
  std::atomic<int> stops_{0};
  // Bytes of ended threads that no sample stands for yet, by a hash of the pool's name.
  std::array<std::atomic<int64_t>, 64> owedByPool_{};
};

}  // namespace fleetflame
