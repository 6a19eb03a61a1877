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
  // Bytes of a pool's ended threads that no sample stands for yet.
  struct Debt {
    std::atomic<uint64_t> pool{0};
    std::atomic<int64_t> bytes{0};
  };

  void openAccount(JNIEnv* jni) noexcept;
  std::atomic<int64_t>* owedBy(uint64_t pool, bool takesPlace);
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
  std::array<Debt, 256> debts_{};
};

}  // namespace fleetflame
