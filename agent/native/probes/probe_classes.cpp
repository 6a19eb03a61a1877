#include "probes/probe_classes.h"

#include <array>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "jvmti_support.h"

namespace fleetflame {
namespace {

// Inside the library, the classes go wherever an attach copies it. See scripts/build-probes.ts.
constexpr char kClassFiles[] =
#if __has_include("classes.inc")
#include "classes.inc"
#endif
    "";

// For the native methods. Set before any of them can run.
ProbedMethods* probedMethods = nullptr;
const ProbeClasses* loadedClasses = nullptr;

std::vector<std::string_view> embeddedClasses() {
  std::vector<std::string_view> classes;
  for (std::string_view rest(kClassFiles, sizeof(kClassFiles) - 1); !rest.empty();) {
    uint32_t bytes = 0;
    memcpy(&bytes, rest.data(), sizeof(bytes));
    classes.push_back(rest.substr(sizeof(bytes), bytes));
    rest.remove_prefix(sizeof(bytes) + bytes);
  }
  return classes;
}

void defineClasses(JNIEnv* jni) {
  std::vector<std::string_view> pending = embeddedClasses();
  if (pending.empty()) {
    throw std::runtime_error(
        "this agent was built without probes; install Maven (apt install maven) and run "
        "npm run build");
  }
  // A class fails until its parent is defined.
  while (!pending.empty()) {
    std::vector<std::string_view> failed;
    for (const std::string_view file : pending) {
      jni->DefineClass(nullptr, nullptr, reinterpret_cast<const jbyte*>(file.data()),
                       static_cast<jsize>(file.size()));
      if (clearException(jni)) failed.push_back(file);
    }
    if (failed.size() == pending.size()) {
      throw std::runtime_error("this JVM would not load the probes' classes");
    }
    pending = failed;
  }
}

template <typename T>
T checked(JNIEnv* jni, T value) {
  if (clearException(jni) || value == nullptr) {
    throw std::runtime_error("this JVM would not start the probes' classes");
  }
  return value;
}

jclass findClass(JNIEnv* jni, const char* name) {
  return static_cast<jclass>(checked(jni, jni->NewGlobalRef(checked(jni, jni->FindClass(name)))));
}

std::string textOf(JNIEnv* jni, jstring value) {
  std::string text(jni->GetStringUTFLength(value) + 1, '\0');
  jni->GetStringUTFRegion(value, 0, jni->GetStringLength(value), text.data());
  text.pop_back();
  return fromModifiedUtf8(text);
}

jboolean JNICALL isWanted(JNIEnv* jni, jclass, jstring method) try {
  return probedMethods->wants(textOf(jni, method)) ? JNI_TRUE : JNI_FALSE;
} catch (const std::exception&) {
  return JNI_FALSE;
}

void JNICALL note(JNIEnv* jni, jclass, jstring className, jstring problem) try {
  probedMethods->note(textOf(jni, className), textOf(jni, problem));
} catch (const std::exception&) {
  return;
}

template <typename Function>
JNINativeMethod native(const char* name, const char* signature, Function* function) {
  return {const_cast<char*>(name), const_cast<char*>(signature), reinterpret_cast<void*>(function)};
}

}  // namespace

ProbeClasses::ProbeClasses(JNIEnv* jni, ProbedMethods& methods) {
  const LocalFrame locals(jni);
  defineClasses(jni);
  const auto method = [&](jclass owner, const char* name, const char* signature) {
    return checked(jni, jni->GetStaticMethodID(owner, name, signature));
  };
  probe_ = findClass(jni, "java/lang/FleetflameProbe");
  cost_ = findClass(jni, "java/lang/FleetflameCost");
  rewriter_ = findClass(jni, "fleetflame/probes/ClassRewriter");
  parameterNames_ = findClass(jni, "fleetflame/probes/ParameterNames");
  remember_ = method(parameterNames_, "remember", "(Ljava/lang/Class;)V");
  forgetAll_ = method(parameterNames_, "forgetAll", "()V");
  open_ = method(probe_, "open", "(I)V");
  close_ = method(probe_, "close", "(I)V");
  takeCalls_ = method(probe_, "takeCalls", "(I)J");
  takeTimes_ = method(probe_, "takeTimes", "(I[J)Z");
  measure_ = method(cost_, "measure", "(I[J)J");
  rewrite_ = method(rewriter_, "rewrite", "(Ljava/lang/ClassLoader;Ljava/lang/Class;[B)[B");
  times_ = static_cast<jlongArray>(
      checked(jni, jni->NewGlobalRef(checked(jni, jni->NewLongArray(kDurationBuckets + 1)))));

  probedMethods = &methods;
  loadedClasses = this;
  const std::array natives{
      native("isWanted", "(Ljava/lang/String;)Z", isWanted),
      native("register", "(Ljava/lang/String;Ljava/lang/String;)I", registerMethod),
      native("note", "(Ljava/lang/String;Ljava/lang/String;)V", note)};
  jni->RegisterNatives(rewriter_, natives.data(), natives.size());
  checked(jni, rewriter_);
}

jint JNICALL ProbeClasses::registerMethod(JNIEnv* jni, jclass, jstring method, jstring file) try {
  const int id = probedMethods->add(textOf(jni, method), textOf(jni, file));
  // If this throws, so does the native method, and the class is left as it is.
  if (id > 0) jni->CallStaticVoidMethod(loadedClasses->probe_, loadedClasses->open_, id);
  return jni->ExceptionCheck() == JNI_FALSE ? id : -1;
} catch (const std::exception&) {
  return -1;
}

jbyteArray ProbeClasses::rewrite(JNIEnv* jni, jobject loader, jclass redefined,
                                 const std::string& className, const unsigned char* classFile,
                                 jint bytes) const {
  jbyteArray original = jni->NewByteArray(bytes);
  jobject rewritten = nullptr;
  if (jni->ExceptionCheck() == JNI_FALSE) {
    jni->SetByteArrayRegion(original, 0, bytes, reinterpret_cast<const jbyte*>(classFile));
    rewritten = jni->CallStaticObjectMethod(rewriter_, rewrite_, loader, redefined, original);
  }
  if (!clearException(jni)) return static_cast<jbyteArray>(rewritten);
  probedMethods->note(className, className +
                                     " was left alone: its class file is too new or too large, or "
                                     "the JVM was out of stack or memory");
  return nullptr;
}

void ProbeClasses::rememberParameterNames(JNIEnv* jni, jclass type) const {
  jni->CallStaticVoidMethod(parameterNames_, remember_, type);
  clearException(jni);
}

void ProbeClasses::forgetParameterNames(JNIEnv* jni) const {
  jni->CallStaticVoidMethod(parameterNames_, forgetAll_);
  clearException(jni);
}

int64_t ProbeClasses::measureCost(JNIEnv* jni, int rounds) const {
  const jlong nanos = jni->CallStaticLongMethod(cost_, measure_, rounds, times_);
  return clearException(jni) ? 0 : nanos;
}

int64_t ProbeClasses::takeCalls(JNIEnv* jni, int id) const {
  const jlong calls = jni->CallStaticLongMethod(probe_, takeCalls_, id);
  return clearException(jni) ? 0 : calls;
}

void ProbeClasses::takeTimes(JNIEnv* jni, int id, MethodCalls& into) const {
  const jboolean found = jni->CallStaticBooleanMethod(probe_, takeTimes_, id, times_);
  if (clearException(jni) || found == JNI_FALSE) return;
  std::array<jlong, kDurationBuckets + 1> times{};
  jni->GetLongArrayRegion(times_, 0, times.size(), times.data());
  into.nanos += times.back();
  for (int bucket = 0; bucket < kDurationBuckets; bucket++) {
    if (times[bucket] != 0) into.durations[bucket] += times[bucket];
  }
}

void ProbeClasses::close(JNIEnv* jni, int id) const {
  jni->CallStaticVoidMethod(probe_, close_, id);
  clearException(jni);
}

}  // namespace fleetflame
