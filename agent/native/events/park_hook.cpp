#include "events/park_hook.h"

#include <string>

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

}  // namespace

bool ParkHook::install(JNIEnv* jni, const Layout& layout, Park replacement) {
  const LocalFrame locals(jni);
  const auto failed = [&] { return clearException(jni); };
  if (layout.method.bytes < 0) return false;
  unsafe_ =
      jni->FindClass(layout.javaVersion == 8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe");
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
  // Our own native method proves where the function is kept, before anything depends on that.
  if (failed() || bindId == nullptr ||
      !registerNative(jni, binder, "bind", "()V", reinterpret_cast<void*>(bind)) ||
      peek(functionSlot(layout, bindId)) != reinterpret_cast<uintptr_t>(bind)) {
    return false;
  }
  slot_ = functionSlot(layout, park);
  replacement_ = replacement;
  original_ = peek<Park>(slot_);
  installing = this;
  jni->CallStaticVoidMethod(binder, run);
  return !failed() && isInPlace();
}

void ParkHook::bind(JNIEnv* jni, jclass /*binder*/) {
  registerNative(jni, installing->unsafe_, "park", "(ZJ)V",
                 reinterpret_cast<void*>(installing->replacement_));
}

bool ParkHook::isInPlace() const {
  return slot_ != 0 && peek<Park>(slot_) == replacement_;
}

}  // namespace fleetflame
