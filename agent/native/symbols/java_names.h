#pragma once

#include <jvmti.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "hotspot/layout.h"
#include "hotspot/method.h"
#include "output/function.h"
#include "symbols/generated_code.h"

namespace fleetflame {

class WalkScope;

// Has the JVM keep Kotlin's maps of inlined lines. It grants that only before it starts.
void keepSourceMaps(jvmtiEnv* jvmti);

// Names a method by reading HotSpot's structures under a WalkScope. A sampled method's class may
// be unloading by now, and JVMTI has crashed JVMs when asked about those.
class VmMethodNames {
 public:
  explicit VmMethodNames(const Layout& layout);

  // Takes a Method's key or a jmethodID.
  Function describe(uintptr_t frameId);

 private:
  bool read(uintptr_t frameId);
  bool isStillLoaded(uintptr_t frameId) const;
  void readLines(uintptr_t table);
  Constants readConstants(WalkScope& scope);
  const InlineMap& inlineMap(WalkScope& scope);

  const Layout& layout_;
  int tid_ = 0;
  // A fault skips destructors, so what is read lands in strings that have room for it.
  std::string className_, methodName_, sourceFile_, text_, otherText_;
  std::vector<LineStart> lines_;
  uintptr_t pool_ = 0;
  uintptr_t sourceMap_ = 0;
  // By class, since finding one can take a search of all the class's constants.
  std::unordered_map<uint64_t, InlineMap> inlineMaps_;
  size_t inlineMapBytes_ = 0;
};

// What describeWithJvmti needs to give all that it can.
void addNamingCapabilities(jvmtiEnv* jvmti);

// Names a method with supported calls only. Ask straight after the stack was taken.
Function describeWithJvmti(jvmtiEnv* jvmti, JNIEnv* jni, jmethodID method);

}  // namespace fleetflame
