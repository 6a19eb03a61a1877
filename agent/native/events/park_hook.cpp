#include "events/park_hook.h"

#include <string>
#include <utility>

#include "base/memory.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

using namespace std::string_view_literals;

// The JVM prints a warning when a JDK method is rebound, unless the caller is a bootstrap class.
// This is the class file of:
//   final class Binder { private static native void bind(); private static void run() { bind(); } }
constexpr std::string_view kBinderClass =
    "\xca\xfe\xba\xbe\0\0\0\x32\0\x0b"              // Java 6, ten constants:
    "\1\0\21fleetflame/Binder\7\0\1"                // 1 and 2
    "\1\0\20java/lang/Object\7\0\3"                 // 3 and 4
    "\1\0\4bind\1\0\3()V\14\0\5\0\6\12\0\2\0\7"     // 5 to 8
    "\1\0\3run\1\0\4Code"                           // 9 and 10
    "\0\x30\0\2\0\4\0\0\0\0\0\2"                    // The class, with two methods:
    "\1\12\0\5\0\6\0\0"                             // bind
    "\0\12\0\11\0\6\0\1\0\12\0\0\0\20"              // run, and its code
    "\0\0\0\0\0\0\0\4\xb8\0\10\xb1\0\0\0\0\0\0"sv;  // invokestatic 8, return

ParkHook* installing = nullptr;

bool registerNative(JNIEnv* jni, jclass holder, std::string name, std::string signature,
                    void* function) {
  const JNINativeMethod method{name.data(), signature.data(), function};
  jni->RegisterNatives(holder, &method, 1);
  return !clearException(jni);
}

// HotSpot keeps a native method's function right after the Method.
uintptr_t functionSlot(const Layout& layout, jmethodID method) {
  return peek(reinterpret_cast<uintptr_t>(method)) + layout.method.bytes;
}

// The JVM's own Unsafe.park, or null. Unsafe is made to register its natives once more, through a
// table of JNI functions that only this thread has and that binds nothing.
ParkHook::Park parkOfJvm(jvmtiEnv* jvmti, JNIEnv* jni, jclass unsafe) {
  static ParkHook::Park found = nullptr;
  jmethodID registerAll = jni->GetStaticMethodID(unsafe, "registerNatives", "()V");
  // The JVM makes the copy, since its table may be longer than that of our headers.
  JvmtiBuffer<jniNativeInterface> copy(jvmti);
  if (clearException(jni) || jvmti->GetJNIFunctionTable(copy.out()) != JVMTI_ERROR_NONE)
    return nullptr;
  copy.get()->RegisterNatives = [](JNIEnv*, jclass, const JNINativeMethod* methods, jint count) {
    for (jint i = 0; i < count; i++) {
      if (methods[i].name == "park"sv && methods[i].signature == "(ZJ)V"sv)
        found = reinterpret_cast<ParkHook::Park>(methods[i].fnPtr);
    }
    return jint{JNI_OK};
  };
  const jniNativeInterface* usual = std::exchange(jni->functions, copy.get());
  jni->CallStaticVoidMethod(unsafe, registerAll);
  jni->functions = usual;
  return clearException(jni) ? nullptr : found;
}

}  // namespace

bool ParkHook::install(jvmtiEnv* jvmti, JNIEnv* jni, const Layout* layout, Park replacement) {
  const LocalFrame locals(jni);
  const auto failed = [&] { return clearException(jni); };
  if (layout != nullptr && layout->method.bytes < 0) return false;
  const bool isJava8 = layout != nullptr && layout->javaVersion == 8;
  unsafe_ = jni->FindClass(isJava8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe");
  if (failed()) return false;
  unsafe_ = static_cast<jclass>(jni->NewGlobalRef(unsafe_));
  jmethodID park = jni->GetMethodID(unsafe_, "park", "(ZJ)V");
  if (failed()) return false;
  jclass binder =
      jni->DefineClass("fleetflame/Binder", nullptr,
                       reinterpret_cast<const jbyte*>(kBinderClass.data()), kBinderClass.size());
  if (failed()) return false;
  jmethodID run = jni->GetStaticMethodID(binder, "run", "()V");
  jmethodID bindId = failed() ? nullptr : jni->GetStaticMethodID(binder, "bind", "()V");
  if (failed() || bindId == nullptr ||
      !registerNative(jni, binder, "bind", "()V", reinterpret_cast<void*>(bind))) {
    return false;
  }
  if (layout == nullptr) {
    original_ = parkOfJvm(jvmti, jni, unsafe_);
  } else if (peek(functionSlot(*layout, bindId)) == reinterpret_cast<uintptr_t>(bind)) {
    // Our own native method has proved where the function is kept.
    slot_ = functionSlot(*layout, park);
    original_ = peek<Park>(slot_);
  }
  if (original_ == nullptr) return false;
  replacement_ = replacement;
  installing = this;
  jni->CallStaticVoidMethod(binder, run);
  return !failed() && isInPlace();
}

void ParkHook::bind(JNIEnv* jni, jclass /*binder*/) {
  installing->isBound_ = registerNative(jni, installing->unsafe_, "park", "(ZJ)V",
                                        reinterpret_cast<void*>(installing->replacement_));
}

bool ParkHook::isInPlace() const {
  return isBound_ && (slot_ == 0 || peek<Park>(slot_) == replacement_);
}

}  // namespace fleetflame
