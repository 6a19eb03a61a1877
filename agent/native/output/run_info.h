#pragma once

#include <jvmti.h>

#include <map>
#include <string>

#include "options.h"

namespace fleetflame {

// What identifies this run of this JVM.
struct RunInfo {
  std::string runId;
  std::string javaVersion;
  std::string vmName;
  std::string javaCommand;
  std::string classPath;
  std::map<std::string, std::string> properties;  // Those that help to name the service.
  bool attachedLate = false;
  std::string mode;
  std::string modeReason;
};

// Fills in all but the mode.
RunInfo describeRun(jvmtiEnv* jvmti, JNIEnv* jni, bool attachedLate);

// The best name that the agent has for the service, to find the crash guard's evidence by.
std::string serviceKey(const RunInfo& run, const Options& options);

std::string runJson(const RunInfo& run, const Options& options);

}  // namespace fleetflame
