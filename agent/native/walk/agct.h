#pragma once

// HotSpot's AsyncGetCallTrace, for which no JDK has a header.

#include <jni.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <cstring>

#include "table/frame.h"

namespace fleetflame {

struct AgctFrame {
  jint bci;            // Negative in a native method.
  uintptr_t methodId;  // 0 if the method has none.
};

struct AgctTrace {
  JNIEnv* jni;
  jint depth;     // Negative on failure.
  Frame* frames;  // Filled with AgctFrames, which are converted in place.

  AgctFrame at(int index) const {
    static_assert(sizeof(AgctFrame) == sizeof(Frame));
    AgctFrame frame{};
    memcpy(&frame, frames + index, sizeof(frame));
    return frame;
  }
};

using AsyncGetCallTrace = void (*)(AgctTrace*, jint maxDepth, void* context);

// A handler blocks its own signal, so a blocked one means that we may have interrupted another
// profiler. AsyncGetCallTrace is not reentrant.
inline bool mayBeInAnotherProfiler(const ucontext_t& context) {
  return sigismember(&context.uc_sigmask, SIGPROF) == 1 ||
         sigismember(&context.uc_sigmask, SIGVTALRM) == 1;
}

}  // namespace fleetflame
