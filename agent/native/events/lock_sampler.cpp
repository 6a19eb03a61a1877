#include "events/lock_sampler.h"

#include "base/refusal.h"
#include "hotspot/jdk_classes.h"
#include "hotspot/this_jvm.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

// What a thread parks on while it waits for each lock. Conditions, latches, semaphores, futures
// and queues park too, but that is how idle pools wait for work.
constexpr struct {
  const char* blocker;
  const char* name;
} kLocks[] = {
    {"java/util/concurrent/locks/ReentrantLock$Sync", "java.util.concurrent.locks.ReentrantLock"},
    {"java/util/concurrent/locks/ReentrantReadWriteLock$Sync",
     "java.util.concurrent.locks.ReentrantReadWriteLock"},
    {"java/util/concurrent/locks/StampedLock", "java.util.concurrent.locks.StampedLock"},
};

constexpr jvmtiEvent kMonitorEvents[] = {JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
                                         JVMTI_EVENT_MONITOR_CONTENDED_ENTER};

std::atomic<LockSampler*> activeLockSampler{nullptr};

[[maybe_unused]] const bool kIsRegistered = registerSampler<LockSampler>(kLock);

}  // namespace

LockSampler::LockSampler(const SamplerParts& parts) : EventSampler(parts.vm) {
  JNIEnv* jni = parts.jni;
  jvmtiCapabilities wanted{};
  wanted.can_generate_monitor_events = 1;
  if (jvmti_->AddCapabilities(&wanted) != JVMTI_ERROR_NONE)
    throw Refusal(Status::kUnsupported, "this JVM does not report waits for monitors");
  if (javaVersionOf(jvmti_) >= kFirstJavaWithVirtualThreads) {
    virtualThread_ = loadJdkClass(jni, "java.lang.VirtualThread");
    if (virtualThread_ != nullptr)
      threadId_ = declaredField(jvmti_, loadJdkClass(jni, "java.lang.Thread"), "tid", "J");
  }
  activeLockSampler = this;
  jvmtiEventCallbacks on{};
  on.MonitorContendedEnter = [](jvmtiEnv*, JNIEnv* env, jthread thread, jobject monitor) {
    activeLockSampler.load()->onMonitorEnter(env, thread, monitor);
  };
  on.MonitorContendedEntered = [](jvmtiEnv*, JNIEnv* env, jthread thread, jobject monitor) {
    activeLockSampler.load()->onMonitorEntered(env, thread, monitor);
  };
  jvmti_->SetEventCallbacks(&on, sizeof(on));
  if (findLocks(jni)) hook_.install(jvmti_, jni, parts.sampler.layout(), park);
}

bool LockSampler::findLocks(JNIEnv* jni) {
  const LocalFrame locals(jni);
  for (const auto& lock : kLocks) {
    jclass blocker = jni->FindClass(lock.blocker);
    if (clearException(jni)) return false;
    locks_.push_back({static_cast<jclass>(jni->NewGlobalRef(blocker)), lock.name});
  }
  jclass thread = jni->FindClass("java/lang/Thread");
  if (clearException(jni)) return false;
  parkBlocker_ = jni->GetFieldID(thread, "parkBlocker", "Ljava/lang/Object;");
  return !clearException(jni);
}

void LockSampler::start(JNIEnv* /*jni*/, int64_t intervalNanos) {
  budget_.setInterval(intervalNanos);
  if (onSinceNanos_ != 0) return;
  if (threadId_ != nullptr) openWaits_.forget();
  onSinceNanos_ = clockNanos(CLOCK_MONOTONIC);
  for (const jvmtiEvent event : kMonitorEvents)
    jvmti_->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
}

void LockSampler::stop() {
  onSinceNanos_ = 0;
  for (const jvmtiEvent event : kMonitorEvents)
    jvmti_->SetEventNotificationMode(JVMTI_DISABLE, event, nullptr);
}

std::string LockSampler::problem() const {
  if (hook_.isInPlace()) return "";
  return "lock may show monitors only: Unsafe.park could not be bound, or another tool has taken "
         "it";
}

int64_t LockSampler::weighWait(int64_t startNanos) {
  const int64_t onSince = onSinceNanos_;
  if (onSince == 0) return 0;
  return budget_.weigh(clockNanos(CLOCK_MONOTONIC) - std::max(startNanos, onSince));
}

int64_t LockSampler::idIfVirtual(JNIEnv* jni, jthread thread) const {
  const bool isVirtual = threadId_ != nullptr && thread != nullptr &&
                         jni->IsInstanceOf(thread, virtualThread_) == JNI_TRUE;
  return isVirtual ? jni->GetLongField(thread, threadId_) : 0;
}

// Returns the weight to record, or 0.
int64_t LockSampler::closeWait(int64_t virtualThreadId, int64_t startNanos) {
  const int64_t uncountedSince = virtualThreadId != 0 ? openWaits_.end(virtualThreadId) : 0;
  return weighWait(std::max(startNanos, uncountedSince));
}

void LockSampler::onMonitorEnter(JNIEnv* jni, jthread thread, jobject monitor) noexcept {
  const int64_t start = clockNanos(CLOCK_MONOTONIC);
  // JVMTI's storage follows a virtual thread, which may get the monitor on another carrier.
  jvmti_->SetThreadLocalStorage(nullptr, reinterpret_cast<void*>(start));
  const int64_t id = idIfVirtual(jni, thread);
  JvmtiBuffer<char> signature(jvmti_);
  if (id == 0 || jvmti_->GetClassSignature(jni->GetObjectClass(monitor), signature.out(),
                                           nullptr) != JVMTI_ERROR_NONE) {
    return;
  }
  try {
    openWaits_.begin(id, start, javaTypeName(signature.get()));
  } catch (const std::bad_alloc&) {
    return;  // The wait counts when it ends.
  }
}

// The thread holds the application's lock by now, so most waits must end at the weighing.
void LockSampler::onMonitorEntered(JNIEnv* jni, jthread thread, jobject monitor) {
  void* start = nullptr;
  if (jvmti_->GetThreadLocalStorage(nullptr, &start) != JVMTI_ERROR_NONE || start == nullptr)
    return;
  jvmti_->SetThreadLocalStorage(nullptr, nullptr);
  const int64_t weight = closeWait(idIfVirtual(jni, thread), reinterpret_cast<int64_t>(start));
  if (weight > 0) record(jni, weight, jni->GetObjectClass(monitor));
}

const char* LockSampler::lockAwaitedBy(JNIEnv* jni, jthread thread) const {
  if (parkBlocker_ == nullptr) return nullptr;
  jobject blocker = jni->GetObjectField(thread, parkBlocker_);
  if (blocker == nullptr) return nullptr;
  for (const KnownLock& lock : locks_) {
    if (jni->IsInstanceOf(blocker, lock.blocker) == JNI_TRUE) return lock.name;
  }
  return nullptr;
}

void LockSampler::park(JNIEnv* jni, jobject unsafe, jboolean isAbsolute, jlong time) {
  LockSampler& self = *activeLockSampler;
  jthread thread = nullptr;
  if (self.onSinceNanos_ != 0) self.jvmti_->GetCurrentThread(&thread);
  const char* lock = thread != nullptr ? self.lockAwaitedBy(jni, thread) : nullptr;
  if (lock == nullptr) return self.hook_.original()(jni, unsafe, isAbsolute, time);
  const int64_t start = clockNanos(CLOCK_MONOTONIC);
  // A virtual thread comes here only if it is pinned to its carrier.
  const int64_t id = self.idIfVirtual(jni, thread);
  if (id != 0) self.openWaits_.begin(id, start, lock);
  self.hook_.original()(jni, unsafe, isAbsolute, time);
  const int64_t weight = self.closeWait(id, start);
  if (weight > 0) self.record(jni, weight, nullptr, lock);
}

}  // namespace fleetflame
