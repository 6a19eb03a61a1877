#pragma once

#include <jvmti.h>

#include <string>

#include "hotspot/vm_structs.h"

// Leaves exit.json in the run's folder when the JVM ends for a cause that it can know; see
// docs/spool.md. A JVM that crashes, or that exits on an OutOfMemoryError, tells no agent. So this
// stands between libjvm and the C library's exit, _exit and abort.
namespace fleetflame::exit_watch {

// Call once. It does what this JVM allows, and never fails.
void start(const VmStructs& vm, const std::string& runFolder);

// Call on the main thread, before the program starts. It stands in for JNI's DetachCurrentThread.
void watchMainThread(JavaVM* vm, JNIEnv* jni);

// For a JVM that shuts down in order, on the thread that ends it.
void onShutdown(jvmtiEnv* jvmti, JNIEnv* jni);

// For a signal handler that is about to let its signal end the process.
void onFatalSignal();

}  // namespace fleetflame::exit_watch
