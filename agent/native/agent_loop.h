#pragma once

#include <jvmti.h>

#include "base/latch.h"
#include "control/control_files.h"
#include "output/run_info.h"
#include "probes/probes.h"
#include "recording.h"

namespace fleetflame {

// What the agent's thread does all its life: follows the control file, collects, and ends windows.
class AgentLoop {
 public:
  AgentLoop(JavaVM* vm, JNIEnv* jni, const Options& options, const RunInfo& run, Sampler& sampler,
            RunFolder& folder);

  // Returns once everything that is wanted is being sampled.
  void start();

  // Returns once the last window and end.json are written.
  void runUntil(Latch& stopRequested);

  // Stops all that costs the JVM anything.
  void stop();

 private:
  void followControl();
  void endWindowKeeping(Types kept);
  void endWindow();
  void report(bool asSignOfLife);

  JNIEnv* jni_;
  const Options& options_;
  const bool attachedLate_;
  RunFolder& folder_;
  ControlFiles control_;
  Recording recording_;
  Probes probes_;
  DesiredState desired_;
  int64_t windowStart_ = 0;
};

}  // namespace fleetflame
