#pragma once

#include <jni.h>

#include <cstdint>
#include <string>

#include "probes/call_windows.h"
#include "probes/probed_methods.h"

namespace fleetflame {

// The Java half of the probes, from agent/probes. A Java exception never outlives a call here.
class ProbeClasses {
 public:
  // Defines the embedded classes in the boot loader, so at most once in a JVM. Throws a
  // std::runtime_error that says why it cannot.
  ProbeClasses(JNIEnv* jni, ProbedMethods& methods);

  // On any thread. Returns null to leave the class as it is.
  jbyteArray rewrite(JNIEnv* jni, jobject loader, jclass redefined, const std::string& className,
                     const unsigned char* classFile, jint bytes) const;

  // Has `rewrite` write back the names of the class's parameters, until they are forgotten.
  void rememberParameterNames(JNIEnv* jni, jclass type) const;
  void forgetParameterNames(JNIEnv* jni) const;

  // Refines what the probes subtract. Returns the nanoseconds that a timed call costs, or 0.
  int64_t measureCost(JNIEnv* jni, int rounds) const;

  int64_t takeCalls(JNIEnv* jni, int id) const;
  void takeTimes(JNIEnv* jni, int id, MethodCalls& into) const;
  void close(JNIEnv* jni, int id) const;

 private:
  static jint JNICALL registerMethod(JNIEnv* jni, jclass, jstring method, jstring file);

  jclass probe_;
  jclass cost_;
  jclass rewriter_;
  jclass parameterNames_;
  jmethodID remember_;
  jmethodID forgetAll_;
  jmethodID open_;
  jmethodID close_;
  jmethodID takeCalls_;
  jmethodID takeTimes_;
  jmethodID measure_;
  jmethodID rewrite_;
  jlongArray times_;
};

}  // namespace fleetflame
