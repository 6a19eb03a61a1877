#include "hotspot/continuations.h"

#include <cstring>

#include "jvmti_support.h"

namespace fleetflame {

void Continuations::onClassPrepare(jvmtiEnv* jvmti, jclass loaded) {
  JvmtiBuffer<char> signature(jvmti);
  if (returnBarrier_ == 0 || entry_ != 0 ||
      jvmti->GetClassSignature(loaded, signature.out(), nullptr) != JVMTI_ERROR_NONE ||
      strcmp(signature.get(), "Ljdk/internal/vm/Continuation;") != 0) {
    return;
  }
  jint count = 0;
  JvmtiBuffer<jmethodID> ids(jvmti);
  if (jvmti->GetClassMethods(loaded, &count, ids.out()) != JVMTI_ERROR_NONE) return;
  const jmethodID* methods = ids.get();
  for (int i = 0; i < count; i++) {
    JvmtiBuffer<char> name(jvmti);
    if (jvmti->GetMethodName(methods[i], name.out(), nullptr, nullptr) == JVMTI_ERROR_NONE &&
        strcmp(name.get(), "enterSpecial") == 0) {
      entry_ = reinterpret_cast<uintptr_t>(methods[i]);
    }
  }
}

void Continuations::onStub(const char* name, uintptr_t start) {
  for (const char* spelling :
       {"Cont thaw return barrier", "cont return barrier", "cont_returnBarrier"}) {
    if (strcmp(name, spelling) == 0) returnBarrier_ = start;
  }
}

}  // namespace fleetflame
