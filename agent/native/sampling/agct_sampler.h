#pragma once

#include "sampling/timer_sampler.h"
#include "walk/agct.h"

namespace fleetflame {

// The mode async on a JDK whose layout is unknown: AsyncGetCallTrace walks, and JVMTI names.
class AgctSampler : public TimerSampler {
 public:
  // Throws a Refusal.
  AgctSampler(jvmtiEnv* jvmti, const VmStructs& vm, CrashGuard& crashGuard);

  void configure(JNIEnv* jni, const Settings& settings) override;
  void onThreadStart(JNIEnv* jni, jthread thread) override;
  void onClassPrepare(jclass loaded) override;

 private:
  bool walk(TimedThread& thread, ucontext_t* context, WalkScope& scope, FrameBuffer& frames,
            Sample& sample) override;
  void prepare() override { prepareLoadedClasses(); }

  const AsyncGetCallTrace asyncGetCallTrace_;
};

}  // namespace fleetflame
