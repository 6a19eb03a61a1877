// An agent that makes its JVM pass for JDK 26 with the agents that are loaded after it. JVMTI tells
// them that version, and the method ids in its stacks crash whoever reads them as pointers.

#include <jvmti.h>

#include <cstdint>
#include <cstring>

namespace {

constexpr uintptr_t kNoPointer = (uintptr_t{1} << 62U) | 1U;

const JNIInvokeInterface_* realVm = nullptr;
JNIInvokeInterface_ disguisedVm;
const jvmtiInterface_1_* real = nullptr;
jvmtiInterface_1_ disguised;

template <auto function, typename... Rest>
jvmtiError withRealId(jvmtiEnv* jvmti, jmethodID id, Rest... rest) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(id) & ~kNoPointer;
  return (real->*function)(jvmti, reinterpret_cast<jmethodID>(address), rest...);
}

jvmtiError getStackTrace(jvmtiEnv* jvmti, jthread thread, jint start, jint most,
                         jvmtiFrameInfo* frames, jint* depth) {
  const jvmtiError error = real->GetStackTrace(jvmti, thread, start, most, frames, depth);
  for (jint i = 0; error == JVMTI_ERROR_NONE && i < *depth; i++) {
    const uintptr_t id = reinterpret_cast<uintptr_t>(frames[i].method) | kNoPointer;
    frames[i].method = reinterpret_cast<jmethodID>(id);
  }
  return error;
}

jvmtiError getSystemProperty(jvmtiEnv* jvmti, const char* name, char** value) {
  const jvmtiError error = real->GetSystemProperty(jvmti, name, value);
  if (error == JVMTI_ERROR_NONE && strcmp(name, "java.vm.specification.version") == 0)
    memcpy(*value, "26", sizeof("26"));
  return error;
}

jint getEnv(JavaVM* vm, void** env, jint version) {
  const jint result = realVm->GetEnv(vm, env, version);
  if (result != JNI_OK || (version & JVMTI_VERSION_MASK_INTERFACE_TYPE) == 0) return result;
  auto* jvmti = static_cast<jvmtiEnv*>(*env);
  if (real == nullptr) {
    disguised = *(real = jvmti->functions);
    disguised.GetSystemProperty = getSystemProperty;
    disguised.GetStackTrace = getStackTrace;
    disguised.GetMethodName = withRealId<&jvmtiInterface_1_::GetMethodName>;
    disguised.GetMethodDeclaringClass = withRealId<&jvmtiInterface_1_::GetMethodDeclaringClass>;
    disguised.GetLineNumberTable = withRealId<&jvmtiInterface_1_::GetLineNumberTable>;
  }
  jvmti->functions = &disguised;
  return result;
}

}  // namespace

extern "C" JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* /*options*/, void* /*reserved*/) {
  disguisedVm = *(realVm = vm->functions);
  disguisedVm.GetEnv = getEnv;
  vm->functions = &disguisedVm;
  return JNI_OK;
}
