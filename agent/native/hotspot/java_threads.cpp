#include "hotspot/java_threads.h"

#include "base/refusal.h"
#include "base/system.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

constexpr int kThreadInNative = 4;
constexpr int kThreadInJava = 8;
constexpr int kThreadBlocked = 10;
constexpr uintptr_t kMaxThreadBytes = 8192;
constexpr uintptr_t kSetSpecificBytes = 384;

}  // namespace

bool isStoringThreadKey(uintptr_t pc) {
  return pc - reinterpret_cast<uintptr_t>(&pthread_setspecific) < kSetSpecificBytes;
}

JavaThreads::JavaThreads(const Layout& layout, JNIEnv* jni, jobject callingThread)
    : layout_(layout),
      addressField_(jni->GetFieldID(jni->GetObjectClass(callingThread), "eetop", "J")),
      jniFunctions_(reinterpret_cast<uintptr_t>(jni->functions)) {
  const uintptr_t self = clearException(jni) ? 0 : addressOf(jni, callingThread);
  jniOffset_ = reinterpret_cast<uintptr_t>(jni) - self;
  // Asked at run time: musl has fewer keys than glibc, and its getter checks no bounds.
  const auto keyCount = static_cast<pthread_key_t>(sysconf(_SC_THREAD_KEYS_MAX));
  while (key_ < keyCount && reinterpret_cast<uintptr_t>(pthread_getspecific(key_)) != self) {
    key_++;
  }
  if (self == 0 || jniOffset_ > kMaxThreadBytes || key_ == keyCount ||
      tidOf(self) != currentTid()) {
    throw Refusal(Status::kUnsupported, "this JVM keeps its threads in an unknown way");
  }
}

JavaThread JavaThreads::current(uintptr_t pc) const {
  if (isStoringThreadKey(pc)) return {};
  const auto address = reinterpret_cast<uintptr_t>(pthread_getspecific(key_));
  // GC and VM threads are stored under the same key, but hold no JNIEnv.
  if (address == 0 || peek(address + jniOffset_) != jniFunctions_) return {};
  return at(address);
}

JavaThread JavaThreads::at(uintptr_t address) const {
  const auto& fields = layout_.thread;
  JavaThread thread{reinterpret_cast<JNIEnv*>(address + jniOffset_),
                    peek(address + fields.stackBase), readAnchor(address + fields.anchor)};
  const int state = peek<int>(address + fields.state);
  thread.inJava = state == kThreadInJava;
  thread.inNative = state == kThreadInNative;
  thread.isBlocked = state == kThreadBlocked;
  thread.deoptimizing = peek(address + fields.deoptimizing) != 0;
  return thread;
}

bool JavaThreads::awaitsMonitor(uintptr_t address) const {
  return layout_.thread.pendingMonitor >= 0 && peek(address + layout_.thread.pendingMonitor) != 0;
}

uintptr_t JavaThreads::addressOf(JNIEnv* jni, jobject thread) const {
  return jni->GetLongField(thread, addressField_);
}

int JavaThreads::tidOf(uintptr_t address) const {
  return peek<int>(peek(address + layout_.thread.osThread) + layout_.thread.tid);
}

MachineFrame JavaThreads::readAnchor(uintptr_t anchor) const {
  const auto& fields = layout_.anchor;
  return {peek(anchor + fields.pc), peek(anchor + fields.sp), peek(anchor + fields.fp)};
}

}  // namespace fleetflame
