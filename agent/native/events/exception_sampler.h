#pragma once

#include "events/event_sampler.h"
#include "sampling/caller_stack.h"

namespace fleetflame {

// Exceptions created, by stack and class. JVMTI's events for them slow compiled code, so this
// watches the call with which Throwable's constructor has the JVM fill in the stack trace.
class ExceptionSampler : public EventSampler {
 public:
  explicit ExceptionSampler(const SamplerParts& parts);

  void start(JNIEnv* jni, int64_t interval) override;
  void stop() override;
  std::string problem() const override;

 private:
  static void fillInStackTrace(JNIEnv* jni, jobject throwable);
  void recordCreation(JNIEnv* jni, jobject throwable, int64_t weight) noexcept;

  const CallerWalker& walker_;
};

}  // namespace fleetflame
