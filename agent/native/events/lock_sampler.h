#pragma once

#include <vector>

#include "events/event_sampler.h"
#include "events/park_hook.h"

namespace fleetflame {

// Time spent waiting for monitors and for java.util.concurrent's locks, by stack and lock class.
class LockSampler : public EventSampler {
 public:
  LockSampler(JavaVM* vm, JNIEnv* jni, const Layout& layout);

  void start(JNIEnv* jni, int64_t intervalNanos) override;
  void stop() override;
  std::string problem() const override;

 private:
  struct KnownLock {
    jclass blocker;
    const char* name;
  };

  static void park(JNIEnv* jni, jobject unsafe, jboolean isAbsolute, jlong time);
  bool findLocks(JNIEnv* jni);
  const char* lockAboutToBeAwaited(JNIEnv* jni) const;
  int64_t weighWait(int64_t startNanos);
  void onMonitorEntered(JNIEnv* jni, jobject monitor);

  ParkHook hook_;
  jfieldID parkBlocker_ = nullptr;
  std::vector<KnownLock> locks_;
  std::atomic<int64_t> onSinceNanos_{0};  // 0 while it is off.
};

}  // namespace fleetflame
