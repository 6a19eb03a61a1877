#pragma once

#include <jvmti.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "hotspot/java_threads.h"
#include "sampling/sampler.h"

namespace fleetflame {

struct SampledObject {
  jobject object;
  jclass type;
  int64_t bytes;
  int64_t weight;  // The allocated bytes that it stands for.
};

// The JVM's one heap sampler, shared by the types that need it. It runs as often as the most
// demanding of them asks, and each thins out what it gets.
//
// The JVM's samples are not always fair. Before JDK 25 it misses some bytes and counts others
// twice. And it seeds its draws from the address of the newest thread, so threads that come and go
// may all be sampled at the same byte, or never. So samples share out the bytes that their thread
// has really allocated, and what is left at a thread's end goes to another of its pool.
class HeapSampler {
 public:
  // Called on the allocating thread, also a moment after `unsubscribe`.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void onObject(JNIEnv* jni, const SampledObject& sampled) noexcept = 0;
    // Bytes of an ending thread that no sample stands for.
    virtual void onUnsampled(JNIEnv* /*jni*/, int64_t /*bytes*/) noexcept {}
  };

  // Only the agent's thread calls these. The first two throw a Refusal.
  static HeapSampler& shared(JavaVM* vm, const Sampler& sampler);
  // May be called again, with another interval.
  void subscribe(Listener& listener, int64_t intervalBytes);
  void unsubscribe(const Listener& listener);

 private:
  struct Subscription {
    std::atomic<Listener*> listener{nullptr};
    int64_t intervalBytes = 0;
  };

  // Bytes of a pool's ended threads that no sample stands for yet.
  struct UnsampledBytes {
    std::atomic<uint64_t> pool{0};
    std::atomic<int64_t> bytes{0};
  };

  HeapSampler(JavaVM* vm, int javaVersion, const JavaThreads* threads);

  Subscription* subscriptionOf(const Listener* listener);
  int64_t shortestInterval() const;
  void run(int64_t intervalBytes);
  void stop();
  void openAccount(JNIEnv* jni) noexcept;
  std::atomic<int64_t>* owedBy(uint64_t pool, bool takesPlace);
  void onThreadStart(JNIEnv* jni);
  void onThreadEnd(JNIEnv* jni);
  void onAllocation(JNIEnv* jni, jobject object, jclass type, int64_t bytes);
  int64_t weigh(JNIEnv* jni, int64_t bytes);
  int64_t allocatedBytes(JNIEnv* jni) const;

  jvmtiEnv* jvmti_ = nullptr;
  const int javaVersion_;
  // Null if the layout is unknown. Samples are then taken at face value.
  const JavaThreads* threads_;
  // Offsets into HotSpot's thread.
  int retiredBytes_ = 0;
  int bufferStart_ = 0;
  int bufferTop_ = 0;
  std::atomic<int64_t> jvmIntervalBytes_{1};
  std::atomic<int> stops_{0};
  std::array<Subscription, 2> subscriptions_{};  // Of alloc and live.
  std::array<UnsampledBytes, 256> unsampled_{};
};

}  // namespace fleetflame
