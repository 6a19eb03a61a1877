#pragma once

#include <jvmti.h>

#include <memory>

#include "base/latch.h"
#include "hotspot/vm_structs.h"
#include "options.h"
#include "output/crash_guard.h"
#include "output/run_info.h"
#include "output/spool.h"
#include "sampling/sampler.h"

namespace fleetflame {

// One run of the agent: picks the mode, and owns the thread that writes windows. Once started it
// is never destroyed, since signals and JVMTI events may arrive until the process is gone.
class Profiler {
 public:
  // Call on a Java thread. Creates the run's folder. Throws a Refusal.
  Profiler(JavaVM* vm, jvmtiEnv* jvmti, JNIEnv* jni, const VmStructs& structs, Options options,
           bool attachedLate);

  void start(JNIEnv* jni);

  // Writes the last window, unless that takes too long.
  void finish();

  Sampler& sampler() { return *sampler_; }

 private:
  std::unique_ptr<Sampler> chooseSampler(JNIEnv* jni, const VmStructs& structs);
  void run();

  JavaVM* vm_;
  jvmtiEnv* jvmti_;
  const Options options_;
  RunInfo run_;
  CrashGuard crashGuard_;
  std::unique_ptr<Sampler> sampler_;
  RunFolder folder_;
  jobject threadGroup_ = nullptr;
  Latch sampling_;
  Latch stopRequested_;
  Latch finished_;
  Latch detached_;
};

}  // namespace fleetflame
