#pragma once

#include <jvmti.h>

#include <vector>

namespace fleetflame {

// Makes a context follow its virtual thread from carrier to carrier, by two of HotSpot's extension
// events. On a JDK with no virtual threads it does nothing. There is at most one, never destroyed.
class VirtualThreadEvents {
 public:
  // On the agent's thread: on another, finding a class runs the application's class loader.
  VirtualThreadEvents(JavaVM* vm, JNIEnv* jni);

  // Runs no Java code. Returns false if this JVM has virtual threads and will not report them.
  bool setEnabled(bool isEnabled);

 private:
  struct Event {
    jint index;
    jvmtiExtensionEvent callback;
  };

  void findEvents();

  JavaVM* vm_;
  jvmtiEnv* jvmti_ = nullptr;
  std::vector<Event> events_;
  bool hasVirtualThreads_;
};

}  // namespace fleetflame
