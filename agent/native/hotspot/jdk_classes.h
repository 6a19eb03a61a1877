#pragma once

// JNI's own look-ups run a class's initialiser, and throw where a field is missing. These do
// neither.

#include <jvmti.h>

#include <cstring>

#include "jvmti_support.h"

namespace fleetflame {

// Before it they are a preview, and the JDK keeps no list of them.
constexpr int kFirstJavaWithVirtualThreads = 21;

// A global reference to a class of the boot loader, such as "java.lang.Thread", or null.
inline jclass loadJdkClass(JNIEnv* jni, const char* name) {
  const LocalFrame locals(jni);
  jclass type = jni->FindClass("java/lang/Class");
  if (clearException(jni)) return nullptr;
  jmethodID forName = jni->GetStaticMethodID(
      type, "forName", "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
  if (clearException(jni)) return nullptr;
  jstring text = jni->NewStringUTF(name);
  if (clearException(jni)) return nullptr;
  jobject found = jni->CallStaticObjectMethod(type, forName, text, JNI_FALSE, nullptr);
  return clearException(jni) ? nullptr : static_cast<jclass>(jni->NewGlobalRef(found));
}

inline bool isInitialised(jvmtiEnv* jvmti, jclass type) {
  jint status = 0;
  return type != nullptr && jvmti->GetClassStatus(type, &status) == JVMTI_ERROR_NONE &&
         (status & JVMTI_CLASS_STATUS_INITIALIZED) != 0;
}

// A field that the class itself declares. Null if there is none, or the class is not yet in use.
// Its signature must start as given, since JNI crashes on a field of another type than is expected.
inline jfieldID declaredField(jvmtiEnv* jvmti, jclass type, const char* name,
                              const char* signature = "") {
  jint count = 0;
  JvmtiBuffer<jfieldID> fields(jvmti);
  if (type == nullptr || jvmti->GetClassFields(type, &count, fields.out()) != JVMTI_ERROR_NONE)
    return nullptr;
  for (jint i = 0; i < count; i++) {
    JvmtiBuffer<char> found(jvmti);
    JvmtiBuffer<char> foundSignature(jvmti);
    if (jvmti->GetFieldName(type, fields.get()[i], found.out(), foundSignature.out(), nullptr) ==
            JVMTI_ERROR_NONE &&
        strcmp(found.get(), name) == 0 && startsWith(foundSignature.get(), signature)) {
      return fields.get()[i];
    }
  }
  return nullptr;
}

}  // namespace fleetflame
