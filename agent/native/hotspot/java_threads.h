#pragma once

#include <jni.h>
#include <pthread.h>

#include "arch/arch.h"
#include "hotspot/layout.h"

namespace fleetflame {

// The state of the thread that a signal interrupted, if that is a Java thread.
struct JavaThread {
  JNIEnv* jni = nullptr;  // Null for any other thread.
  uintptr_t stackBase = 0;
  MachineFrame anchor{};  // The last Java frame, while outside Java code. Its pc may be unset.
  bool inJava = false;
  bool deoptimizing = false;
  bool inNative = false;
  bool isBlocked = false;  // Waiting inside the JVM.
};

// Whether a signal at `pc` interrupted pthread_setspecific. glibc's getter would then erase the
// value that is half stored.
bool isStoringThreadKey(uintptr_t pc);

// Finds HotSpot's own thread objects, for threads started before the agent as well as after.
class JavaThreads {
 public:
  // Learns from the calling Java thread. Throws a Refusal if this JVM keeps its threads otherwise.
  JavaThreads(const Layout& layout, JNIEnv* jni, jobject callingThread);

  // Safe in a signal handler that interrupted `pc`, where GetEnv is not. Can fault.
  JavaThread current(uintptr_t pc) const;

  // The same of any thread, by its address. Can fault: the thread may end at any moment.
  JavaThread at(uintptr_t address) const;

  // The address of the thread's object in the VM, or 0 if it is not running.
  uintptr_t addressOf(JNIEnv* jni, jobject thread) const;

  // Can fault too.
  int tidOf(uintptr_t address) const;
  bool awaitsMonitor(uintptr_t address) const;

  uintptr_t addressOf(JNIEnv* threadsOwn) const {
    return reinterpret_cast<uintptr_t>(threadsOwn) - jniOffset_;
  }

  MachineFrame readAnchor(uintptr_t anchor) const;

 private:
  const Layout& layout_;
  jfieldID addressField_;
  pthread_key_t key_ = 0;
  uintptr_t jniOffset_;
  uintptr_t jniFunctions_;
};

}  // namespace fleetflame
