#pragma once

#include <vector>

#include "events/event_sampler.h"
#include "events/open_waits.h"
#include "events/park_hook.h"

namespace fleetflame {

// Time spent waiting for monitors and for java.util.concurrent's locks, by stack and lock class.
class LockSampler : public EventSampler {
 public:
  explicit LockSampler(const SamplerParts& parts);

  void start(JNIEnv* jni, int64_t intervalNanos) override;
  void stop() override;
  std::string problem() const override;

  // The class of the java.util.concurrent lock that the thread is parked on, or null.
  const char* lockAwaitedBy(JNIEnv* jni, jthread thread) const;
  OpenWaits& openWaits() { return openWaits_; }

 private:
  struct KnownLock {
    jclass blocker;
    const char* name;
  };

  static void park(JNIEnv* jni, jobject unsafe, jboolean isAbsolute, jlong time);
  bool findLocks(JNIEnv* jni);
  int64_t idIfVirtual(JNIEnv* jni, jthread thread) const;
  int64_t weighWait(int64_t startNanos);
  void onMonitorEnter(JNIEnv* jni, jthread thread, jobject monitor) noexcept;
  void onMonitorEntered(JNIEnv* jni, jthread thread, jobject monitor);
  int64_t closeWait(int64_t virtualThreadId, int64_t startNanos);

  ParkHook hook_;
  jfieldID parkBlocker_ = nullptr;
  std::vector<KnownLock> locks_;
  jclass virtualThread_ = nullptr;
  jfieldID threadId_ = nullptr;  // Null before JDK 21.
  OpenWaits openWaits_;
  std::atomic<int64_t> onSinceNanos_{0};  // 0 while it is off.
};

}  // namespace fleetflame
