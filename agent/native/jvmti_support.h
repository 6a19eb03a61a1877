#pragma once

#include <jvmti.h>

#include <string>

#include "base/text.h"

namespace fleetflame {

// Memory that a JVMTI call allocates and we must hand back.
template <typename T>
class JvmtiBuffer {
 public:
  explicit JvmtiBuffer(jvmtiEnv* jvmti, T* items = nullptr) : jvmti_(jvmti), items_(items) {}
  ~JvmtiBuffer() {
    if (items_ != nullptr) jvmti_->Deallocate(reinterpret_cast<unsigned char*>(items_));
  }
  JvmtiBuffer(const JvmtiBuffer&) = delete;
  JvmtiBuffer& operator=(const JvmtiBuffer&) = delete;

  T** out() { return &items_; }
  T* get() const { return items_; }

 private:
  jvmtiEnv* jvmti_;
  T* items_;
};

// Returns whether there was one.
inline bool clearException(JNIEnv* jni) {
  if (jni->ExceptionCheck() == JNI_FALSE) return false;
  jni->ExceptionClear();
  return true;
}

// Frees the JNI references made during its life. The agent's thread never returns to Java, so
// nothing else would.
class LocalFrame {
 public:
  // The capacity only matters to -Xcheck:jni, which prints warnings past it.
  explicit LocalFrame(JNIEnv* jni) : jni_(jni), pushed_(jni->PushLocalFrame(65536) == JNI_OK) {
    if (!pushed_) clearException(jni);
  }
  ~LocalFrame() {
    if (pushed_) jni_->PopLocalFrame(nullptr);
  }
  LocalFrame(const LocalFrame&) = delete;
  LocalFrame& operator=(const LocalFrame&) = delete;

 private:
  JNIEnv* jni_;
  bool pushed_;
};

inline std::string vmProperty(jvmtiEnv* jvmti, const char* name) {
  JvmtiBuffer<char> value(jvmti);
  return jvmti->GetSystemProperty(name, value.out()) == JVMTI_ERROR_NONE ? value.get() : "";
}

inline std::string threadName(jvmtiEnv* jvmti, JNIEnv* jni, jthread thread) {
  // On JDK 19 and 20, GetThreadInfo crashes on a native thread that is still attaching.
  jint state = 0;
  if (jvmti->GetThreadState(thread, &state) != JVMTI_ERROR_NONE ||
      (state & JVMTI_THREAD_STATE_ALIVE) == 0) {
    return "";
  }
  jvmtiThreadInfo info{};
  if (jvmti->GetThreadInfo(thread, &info) != JVMTI_ERROR_NONE) return "";
  const JvmtiBuffer<char> name(jvmti, info.name);
  jni->DeleteLocalRef(info.thread_group);
  jni->DeleteLocalRef(info.context_class_loader);
  return name.get() != nullptr ? fromModifiedUtf8(name.get()) : "";
}

template <typename Visit>
void forEachThread(jvmtiEnv* jvmti, JNIEnv* jni, Visit visit) {
  const LocalFrame locals(jni);
  jint count = 0;
  JvmtiBuffer<jthread> threads(jvmti);
  if (jvmti->GetAllThreads(&count, threads.out()) != JVMTI_ERROR_NONE) return;
  for (jint i = 0; i < count; i++) visit(threads.get()[i]);
}

}  // namespace fleetflame
