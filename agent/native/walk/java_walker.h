#pragma once

#include <ucontext.h>

#include "arch/arch.h"
#include "hotspot/frame_cache.h"
#include "hotspot/java_threads.h"
#include "table/frame.h"
#include "walk/walk_scope.h"

namespace fleetflame {

// What earlier walks have learnt about one thread.
struct WalkMemory {
  uintptr_t rootMethod;
  int lastDepth;
  bool inVirtualThread;
};

// A Java thread, stopped by a signal.
struct WalkRequest {
  ucontext_t* context;  // Null unless it was our own signal that stopped the thread there.
  Registers registers;
  JavaThread thread;
  StackRange stack;
  // The first frame in generated code: the interrupted one, or the caller of native code. Its pc
  // is 0 if native code could not be unwound that far.
  MachineFrame top;
  WalkScope& scope;
  WalkMemory& memory;
  FrameCache& cache;

  bool topIsInterrupted() const {
    return top.pc == registers.frame.pc && top.sp == registers.frame.sp;
  }
};

class JavaWalker {
 public:
  virtual ~JavaWalker() = default;

  // Runs in the signal handler. Pushes the thread's Java frames, and returns whether they reach
  // its root or the depth limit. If not, `out` has the frames that could be trusted.
  virtual bool walk(const WalkRequest& request, FrameBuffer& out) const = 0;
};

}  // namespace fleetflame
