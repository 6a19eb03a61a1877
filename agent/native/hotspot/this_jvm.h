#pragma once

#include <jvmti.h>

#include <cstdlib>
#include <string>

#include "hotspot/vm_structs.h"
#include "jvmti_support.h"

namespace fleetflame {

// The last JDK whose layout the agent knows.
constexpr int kNewestKnownJava = 25;

inline int javaVersionOf(jvmtiEnv* jvmti) {
  const std::string version = vmProperty(jvmti, "java.vm.specification.version");
  return static_cast<int>(
      strtol(version.c_str() + (startsWith(version, "1.") ? 2 : 0), nullptr, 10));
}

// From JDK 26 on, a jmethodID is a number that is never given out twice (JDK-8268406). It cannot be
// read as a pointer, but JVMTI can be asked about it after its class has gone.
inline bool isNewerHotSpot(jvmtiEnv* jvmti) {
  return javaVersionOf(jvmti) > kNewestKnownJava &&
         vmProperty(jvmti, "java.vm.name").find("Server VM") != std::string::npos;
}

inline std::string whyLayoutIsUnknown(int javaVersion) {
  return "this agent knows the insides of Java 8 to " + std::to_string(kNewestKnownJava) +
         ", not " + std::to_string(javaVersion);
}

inline VmStructs structsOf(jvmtiEnv* jvmti) {
  return VmStructs(reinterpret_cast<const void*>(jvmti->functions->GetVersionNumber));
}

}  // namespace fleetflame
