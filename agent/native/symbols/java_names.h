#pragma once

#include <jvmti.h>

#include <cstdint>
#include <vector>

#include "hotspot/layout.h"
#include "output/function.h"

namespace fleetflame {

// Names a method by reading HotSpot's structures under a WalkScope. A sampled method's class may
// be unloading by now, and JVMTI has crashed JVMs when asked about those.
class VmMethodNames {
 public:
  explicit VmMethodNames(const Layout& layout);

  Function describe(uintptr_t methodId);

 private:
  struct Text {
    char bytes[1024];
    size_t length;
  };

  bool read(uintptr_t methodId);
  void readSymbol(uintptr_t symbol, Text& into) const;
  void readLines(uintptr_t table);

  const Layout& layout_;
  int tid_ = 0;
  // A fault skips destructors, so what is read lands here first.
  Text className_{}, methodName_{}, sourceFile_{};
  std::vector<LineStart> lines_;
};

// Names a method with supported calls only. Ask straight after the stack was taken.
Function describeWithJvmti(jvmtiEnv* jvmti, JNIEnv* jni, jmethodID method);

}  // namespace fleetflame
