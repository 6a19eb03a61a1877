#pragma once

#include <jvmti.h>

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "probes/probe_classes.h"
#include "probes/probed_methods.h"

namespace fleetflame {

// An environment that may retransform classes, or null.
jvmtiEnv* retransformingJvmti(JavaVM* vm);

// Keeps the JVM's classes, loaded now or later, rewritten as ProbedMethods wants them. There is at
// most one, and it is never destroyed: a thread may be in its hook at any time.
class Instrumenter {
 public:
  struct Reach {
    size_t classes = 0;
    size_t newMethods = 0;
  };

  Instrumenter(jvmtiEnv* jvmti, const ProbeClasses& classes, ProbedMethods& methods);

  // What a pattern would add, of the classes loaded so far.
  Reach reachOf(JNIEnv* jni, const std::string& pattern) const;

  // Rewrites the classes of added patterns, and restores those of removed ones.
  void setPatterns(JNIEnv* jni, const std::vector<std::string>& patterns);

  // A class that was halfway through loading during setPatterns is seen by neither the hook nor
  // the list of loaded classes. Call this a while later to catch those.
  void catchUp(JNIEnv* jni);

 private:
  struct LoadedClass {
    jclass type;
    std::string name;
    std::vector<std::string> methods;  // Those that match. Empty if the class is not yet linked.
  };

  static void JNICALL onClassFile(jvmtiEnv* jvmti, JNIEnv* jni, jclass redefined, jobject loader,
                                  const char* name, jobject, jint bytes,
                                  const unsigned char* classFile, jint* newBytes,
                                  unsigned char** newClassFile);
  std::vector<LoadedClass> matchingClasses(JNIEnv* jni,
                                           const std::vector<std::string>& patterns) const;
  bool listMethods(LoadedClass& loaded, const std::vector<std::string>& patterns) const;
  void setHook(bool isOn);
  void retransform(JNIEnv* jni, const std::vector<LoadedClass>& classes);

  jvmtiEnv* jvmti_;
  const ProbeClasses& classes_;
  ProbedMethods& methods_;
  const bool losesParameterNames_;
  std::atomic<bool> isRestoringNames_{false};
  std::vector<std::string> patterns_;
  std::vector<std::string> changed_;  // Added or removed since the last catchUp.

  std::mutex mutex_;
  bool isCatchUpDue_ = false;
  std::set<std::string> upToDate_;  // Kept only while one is due.
};

}  // namespace fleetflame
