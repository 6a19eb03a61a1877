#pragma once

#include <memory>

#include "hotspot/virtual_threads.h"
#include "sampling/sampler.h"
#include "walk/jvmti_stack.h"

namespace fleetflame {

// Samples with supported JVMTI calls only: no signals, no reading of the JVM's memory. Each thread
// that has used CPU is asked for its stack, which it gives at its next safepoint, and all of that
// CPU goes to that stack.
class SafepointSampler : public Sampler {
 public:
  // Throws a Refusal if the JVM cannot tell a thread's CPU time.
  explicit SafepointSampler(jvmtiEnv* jvmti);

  void configure(JNIEnv* jni, const Settings& settings) override;
  int64_t collect(const StackTable::Visitor& add) override;
  SamplerCounts endWindow() override;

 private:
  int64_t takeCpuNanos(jthread thread, int64_t sinceLastRound);
  void sample(jthread thread, int64_t cpuNanos, const StackTable::Visitor& add);

  int64_t intervalNanos_ = 0;
  bool isOn_ = false;
  int64_t lastRound_ = 0;
  int64_t failedSamples_ = 0;
  JvmtiStack stack_;
  std::unique_ptr<VirtualThreads> virtualThreads_;
  bool hasVirtualThreads_ = false;
};

}  // namespace fleetflame
