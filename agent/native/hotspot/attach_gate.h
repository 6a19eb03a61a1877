#pragma once

#include <jvmti.h>

namespace fleetflame {

// Gets a JVMTI environment from a running JVM, or null if it has none to give.
//
// From JDK 21 on, the first such request stops the world and reads every thread's Thread object.
// A native thread that is halfway through AttachCurrentThread has none yet, and the JVM crashes.
// So this makes the request while native threads are kept from attaching. If those under way do not
// finish, it throws a Refusal and leaves the JVM as it was.
jvmtiEnv* getLiveJvmti(JavaVM* vm, JNIEnv* jni);

}  // namespace fleetflame
