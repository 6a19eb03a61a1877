#pragma once

#include <jvmti.h>

#include <atomic>
#include <cstdint>

#include "hotspot/layout.h"

namespace fleetflame {

// java.util.concurrent raises no JVMTI event when it waits, so this binds the native method
// Unsafe.park to a function of ours. It is never undone: another tool may have bound it since.
class ParkHook {
 public:
  using Park = void (*)(JNIEnv*, jobject unsafe, jboolean isAbsolute, jlong time);

  // Call once. Returns false, with Unsafe.park as it was, if it cannot be done. With no layout,
  // it takes the place of another tool's function, and cannot tell if one later takes its own.
  bool install(jvmtiEnv* jvmti, JNIEnv* jni, const Layout* layout, Park replacement);

  // False once another tool has put its own function there.
  bool isInPlace() const;

  // What the replacement must call.
  Park original() const { return original_; }

 private:
  static void bind(JNIEnv* jni, jclass binder);

  jclass unsafe_ = nullptr;
  bool isBound_ = false;
  uintptr_t slot_ = 0;
  Park replacement_ = nullptr;
  std::atomic<Park> original_{nullptr};
};

}  // namespace fleetflame
